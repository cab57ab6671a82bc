//! Expands the short ways of writing a module's source, as Terraform, terragrunt and Kustomize each do.
//!
//! No error here repeats the text, which may hold a password.

use iacup_shims::base::{Error, Result};

/// A source in the form `GETTER::URL//FOLDER?QUERY`.
pub struct LongForm {
    pub getter: Option<String>,
    pub url: String,
    pub folder: String,
    pub query: String,
}

impl LongForm {
    fn split(text: &str) -> Self {
        let is_getter =
            |(getter, _): &(&str, &str)| getter.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let forced = text.split_once("::").filter(is_getter);
        let (getter, rest) = forced.map_or((None, text), |(getter, rest)| {
            (Some(getter.to_owned()), rest)
        });
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let host = rest.find("://").map_or(0, |at| at + "://".len());
        let (url, folder) = rest[host..].find("//").map_or((rest, ""), |at| {
            (&rest[..host + at], &rest[host + at + 2..])
        });
        Self {
            getter,
            url: url.to_owned(),
            folder: folder.to_owned(),
            query: query.to_owned(),
        }
    }

    /// A `source` of Terraform's or OpenTofu's.
    pub fn of_module(text: &str) -> Self {
        Self::split(text).expanded(&["github.com/", "bitbucket.org/"])
    }

    /// A terragrunt `source`. It knows GitLab too, and takes a web address on any of these hosts for Git.
    pub fn of_unit(text: &str) -> Self {
        const HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];
        let bare = ["https://", "http://"]
            .iter()
            .find_map(|scheme| text.strip_prefix(scheme));
        Self::split(
            bare.filter(|bare| HOSTS.iter().any(|host| bare.starts_with(host)))
                .unwrap_or(text),
        )
        .expanded(&HOSTS)
    }

    fn expanded(mut self, git_hosts: &[&str]) -> Self {
        if git_hosts.iter().any(|host| self.url.starts_with(host)) {
            let parts: Vec<&str> = self.url.splitn(4, '/').collect();
            let repository = parts[..parts.len().min(3)].join("/");
            self.folder = parts.get(3).map_or(self.folder.clone(), |inside| {
                format!("{inside}/{}", self.folder)
            });
            self.url = format!("https://{}.git", repository.trim_end_matches(".git"));
        } else if let Some((host, path)) = self
            .url
            .split_once(':')
            .filter(|(host, _)| host.starts_with("git@"))
        {
            self.url = format!("ssh://{host}/{}", path.strip_prefix('/').unwrap_or(path));
        } else {
            return self;
        }
        self.getter.get_or_insert("git".to_owned());
        self
    }

    /// An entry of a kustomization that names a Git repository. `None` for a local path, or the URL of a file.
    pub fn of_base(text: &str) -> Option<Self> {
        let (rest, query) = text.split_once('?').unwrap_or((text, ""));
        let rest = rest.strip_prefix("git::").unwrap_or(rest);
        let on_github = ["github.com/", "github.com:"]
            .iter()
            .find_map(|host| rest.strip_prefix(host));
        let whole = on_github.map_or(rest.to_owned(), |path| format!("https://github.com/{path}"));
        let start = match whole.find("://") {
            Some(at) => at + 3 + whole[at + 3..].find('/')? + 1,
            None => {
                whole
                    .find([':', '/'])
                    .filter(|end| whole[..*end].contains('@'))?
                    + 1
            }
        };
        let (host, path) = whole.split_at(start);
        let segments = |from: usize, count: usize| {
            path[from..]
                .match_indices('/')
                .nth(count - 1)
                .map_or(path.len(), |(at, _)| from + at)
        };
        let marked = path.find("_git/").map(|at| segments(at + "_git/".len(), 1));
        let marked = marked
            .or(path.find("//"))
            .or(path.find(".git").map(|at| at + ".git".len()));

        let source = Self {
            getter: Some("git".to_owned()),
            url: String::new(),
            folder: String::new(),
            query: query.into(),
        };
        let names_file = [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| path.ends_with(ending));
        let is_forge = ["github.com", "gitlab.com", "bitbucket.org"]
            .iter()
            .any(|forge| host.ends_with(&format!("/{forge}/")));
        let has_ref = source
            .parameter("ref")
            .or(source.parameter("version"))
            .is_some();
        if host.starts_with("http") && (names_file || !(is_forge || has_ref || marked.is_some())) {
            return None;
        }
        let end = marked.unwrap_or(if host.starts_with("file:") {
            path.len()
        } else {
            segments(0, 2)
        });
        // Kustomize reads `git@host/path` as `git@host:path`.
        let host = if host.contains("://") {
            host.to_owned()
        } else {
            format!("{}:", &host[..host.len() - 1])
        };
        Some(Self {
            url: format!("{host}{}", &path[..end]),
            folder: path[end..].to_owned(),
            ..source
        })
    }

    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        url::form_urlencoded::parse(self.query.as_bytes()).into_owned()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value)
    }

    /// The URL with its query, but for the parameters that are meant for the getter.
    pub fn url_without(&self, names: &[&str]) -> String {
        let is_kept = |pair: &&str| {
            !pair.is_empty() && !names.contains(&pair.split('=').next().unwrap_or_default())
        };
        let query = Vec::from_iter(self.query.split('&').filter(is_kept)).join("&");
        if query.is_empty() {
            self.url.clone()
        } else {
            format!("{}?{query}", self.url)
        }
    }
}

/// A folder inside a package, without `.`, `..` or spare slashes.
pub fn clean_folder(folder: &str) -> Result<String> {
    let outside =
        || Error::new("its subdirectory leads outside the module").help("correct its `source`");
    let mut parts = Vec::new();
    for part in folder.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => drop(parts.pop().ok_or_else(outside)?),
            _ if part.contains(['\\', ':']) => return Err(outside()),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}
