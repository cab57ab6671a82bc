//! Terraform's own CLI configuration, found where Terraform finds it: logins, hosts, and where providers come from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use iacup_shims::base::hcl::{self, HclFile, ItemFilter, Node, Value};
use iacup_shims::base::{Environment, Error, Location, Result, real_path};
use iacup_shims::model::{ProviderAddress, ProviderSpec, Tool, default_registry};
use iacup_shims::settings::Settings;
use url::Url;

use crate::net::Secret;

const INSTALLATION: &str = "provider_installation";

#[derive(Debug, Clone)]
pub enum InstallationMethod {
    Direct,
    NetworkMirror(Url),
    Folder(PathBuf),
}

/// One block inside `provider_installation`.
struct Block {
    /// `None` for one that only the tool itself can use.
    method: Option<InstallationMethod>,
    include: Vec<String>,
    exclude: Vec<String>,
}

#[derive(Default)]
pub struct CliConfig {
    tokens: BTreeMap<String, String>,
    /// A credentials helper's name and arguments.
    helper: Option<(String, Vec<String>)>,
    services: BTreeMap<String, Url>,
    /// `None` where there is no `provider_installation` block, and the implied mirrors apply.
    blocks: Option<Vec<Block>>,
    overridden: Vec<ProviderAddress>,
    /// `plugin_cache_dir` as it is written, and where.
    pub plugin_cache: Option<(String, Location)>,
    /// The implied mirrors. The first is the user's own plugin folder, which may also hold a credentials helper.
    plugin_folders: Vec<PathBuf>,
}

fn texts(node: Option<&Node>) -> Vec<String> {
    let Some(Value::List(values)) = node.map(|node| &node.value) else { return Vec::new() };
    values.iter().filter_map(|value| if let Value::Text(text) = value { Some(text.clone()) } else { None }).collect()
}

/// The configuration files in the order that they are read, and the folders that may hold plugins.
fn locations(settings: &Settings, engine: &Tool) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let env = &settings.env;
    let home = if cfg!(windows) { env.path("APPDATA") } else { env.user_folder() }.unwrap_or_default();
    let [tofurc, terraformrc, folder] = if cfg!(windows) {
        ["tofu.rc", "terraform.rc", "terraform.d"]
    } else {
        [".tofurc", ".terraformrc", ".terraform.d"]
    }
    .map(|name| home.join(name));
    let is_tofu = *engine == Tool::TOFU;
    let xdg = env.path("XDG_CONFIG_HOME").filter(|_| is_tofu).map(|path| path.join("opentofu"));
    let main = [is_tofu.then_some(tofurc), Some(terraformrc), xdg.as_ref().map(|path| path.join("tofurc"))];
    let folder = xdg.filter(|_| !folder.exists()).unwrap_or(folder);

    let data_home = env.path("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
    let data_dirs = std::env::split_paths(env.get("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".as_ref()));
    let mut plugins = vec![
        folder.join("plugins"),
        settings.cwd.join("terraform.d/plugins"),
        home.join("HashiCorp/Terraform/plugins"),
    ];
    plugins.extend([&home, Path::new("/")].map(|top| top.join("Library/Application Support/io.terraform/plugins")));
    plugins.extend(is_tofu.then(|| data_home.join("opentofu/plugins")));
    plugins.extend(std::iter::once(data_home).chain(data_dirs).map(|data| data.join("terraform/plugins")));

    // Either variable makes Terraform skip the folder, and with it the logins of `terraform login`.
    if let Some(named) = env.path("TF_CLI_CONFIG_FILE").or(env.path("TERRAFORM_CONFIG")) {
        return (vec![settings.cwd.join(named)], plugins);
    }
    let is_config =
        |path: &PathBuf| [".tfrc", ".tfrc.json"].iter().any(|ending| path.to_string_lossy().ends_with(ending));
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_config).collect();
    files.sort();
    (main.into_iter().flatten().find(|path| path.exists()).into_iter().chain(files).collect(), plugins)
}

impl CliConfig {
    /// What cannot be read is left for Terraform, whose older HCL allows more and which reports its own errors.
    pub fn read(settings: &Settings, engine: &Tool) -> Self {
        let (files, plugin_folders) = locations(settings, engine);
        let mut config = Self { plugin_folders, ..Self::default() };
        for mut file in files.iter().filter_map(|path| HclFile::read(path).ok()) {
            file.is_json |= file.source.text.trim_start().starts_with('{');
            let paths = ["credentials", "credentials_helper", "host", "plugin_cache_dir", INSTALLATION];
            for item in file.items(ItemFilter { paths: &paths, matters: &|_| false }).unwrap_or_default() {
                config.add(&file, &item, settings, engine);
            }
            if config.blocks.is_none() && hcl::sets(&file.source.text, INSTALLATION) {
                config.blocks = Some(Vec::new());
            }
        }
        config
    }

    fn add(&mut self, file: &HclFile, item: &Node, settings: &Settings, engine: &Tool) {
        let by_host = |value: fn(&Node) -> Option<&str>| {
            item.members().filter_map(move |block| {
                Some((block.key.to_ascii_lowercase().trim_end_matches(":443").to_owned(), value(block)?))
            })
        };
        match item.key.as_str() {
            "credentials" => self
                .tokens
                .extend(by_host(|block| block.get("token")?.text()).map(|(host, token)| (host, token.to_owned()))),
            "credentials_helper" => {
                self.helper = item.members().next().map(|block| (block.key.clone(), texts(block.get("args"))))
            }
            "host" => {
                let services = by_host(|block| block.get("services")?.get("providers.v1")?.text());
                self.services.extend(services.filter_map(|(host, url)| Some((host, url.parse().ok()?))));
            }
            "plugin_cache_dir" => {
                let path = item.text().filter(|path| !path.is_empty() && self.plugin_cache.is_none());
                if let Some(path) = path {
                    self.plugin_cache = Some((path.to_owned(), file.location(item)));
                }
            }
            _ if self.blocks.is_some() => {}
            _ => {
                let overrides = item.named("dev_overrides").flat_map(Node::members);
                self.overridden = overrides
                    .filter_map(|node| Some(node.key.parse::<ProviderSpec>().ok()?.for_engine(engine)))
                    .collect();
                let read = |block: &Node| {
                    let text = |key: &str| block.get(key)?.text();
                    let method = match block.key.as_str() {
                        "direct" => Some(InstallationMethod::Direct),
                        "network_mirror" => {
                            text("url").and_then(|url| url.parse().ok()).map(InstallationMethod::NetworkMirror)
                        }
                        "filesystem_mirror" => {
                            text("path").map(|path| InstallationMethod::Folder(settings.cwd.join(path)))
                        }
                        _ => None,
                    };
                    Block { method, include: texts(block.get("include")), exclude: texts(block.get("exclude")) }
                };
                self.blocks = Some(item.members().filter(|block| block.key != "dev_overrides").map(read).collect());
            }
        }
    }

    /// Whether something in it is relative to the directory that Terraform is started in.
    pub fn depends_on_directory(&self) -> bool {
        self.plugin_cache.as_ref().is_some_and(|(path, _)| !path.starts_with('$') && Path::new(path).is_relative())
    }

    pub fn has_installation_block(&self) -> bool {
        self.blocks.is_some()
    }

    pub fn is_overridden(&self, address: &ProviderAddress) -> bool {
        self.overridden.contains(address)
    }

    /// The folders in which the user keeps providers of their own.
    pub fn folders(&self) -> Vec<PathBuf> {
        let Some(blocks) = &self.blocks else {
            return self.plugin_folders.iter().filter(|path| path.is_dir()).cloned().collect();
        };
        let folders = blocks.iter().filter_map(|block| {
            if let Some(InstallationMethod::Folder(path)) = &block.method { Some(path.clone()) } else { None }
        });
        folders.filter(|path| path.is_dir()).collect()
    }

    /// The first place that Terraform would get `address` from. `None` where only Terraform can tell.
    pub fn method_for(&self, address: &ProviderAddress, engine: &Tool) -> Option<InstallationMethod> {
        let Some(blocks) = &self.blocks else {
            let own = self.plugin_folders.iter().find(|folder| holds(folder, address));
            return Some(own.cloned().map_or(InstallationMethod::Direct, InstallationMethod::Folder));
        };
        let default_host = default_registry(engine);
        let matches = |pattern: &String| {
            let pattern = pattern.to_ascii_lowercase();
            let full = if pattern.matches('/').count() == 1 { format!("{default_host}/{pattern}") } else { pattern };
            full.split('/')
                .zip([address.host(), address.namespace(), address.name()])
                .all(|(wanted, part)| wanted == "*" || wanted == part)
        };
        let applies = |block: &&Block| {
            let has_it = !matches!(&block.method, Some(InstallationMethod::Folder(folder)) if !holds(folder, address));
            has_it
                && (block.include.is_empty() || block.include.iter().any(matches))
                && !block.exclude.iter().any(matches)
        };
        blocks.iter().find(applies)?.method.clone()
    }

    /// Whether the user keeps `address` in a folder of their own, which no registry need know of.
    pub fn is_in_own_folder(&self, address: &ProviderAddress, engine: &Tool) -> bool {
        matches!(self.method_for(address, engine), Some(InstallationMethod::Folder(_)))
    }

    /// Whether that folder is also the plugin cache, which Terraform fills from registries.
    pub fn is_in_plugin_cache(&self, address: &ProviderAddress, engine: &Tool, env: &Environment) -> bool {
        let Some(InstallationMethod::Folder(folder)) = self.method_for(address, engine) else { return false };
        // Terraform expands variables in the setting.
        let expand = |path: &String| {
            let variables = env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
            let mut variables: Vec<_> = variables.collect();
            variables.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
            let replace = |path: String, (name, value)| {
                path.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            };
            variables.into_iter().fold(path.clone(), replace).into()
        };
        let cache =
            env.path("TF_PLUGIN_CACHE_DIR").or_else(|| self.plugin_cache.as_ref().map(|(path, _)| expand(path)));
        cache.and_then(|cache| real_path(&cache)).is_some_and(|cache| Some(cache) == real_path(&folder))
    }

    /// Where a `host` block says that a registry's provider service is.
    pub fn service(&self, host: &str) -> Option<&Url> {
        self.services.get(host)
    }

    pub fn token(&self, env: &Environment, host: &str) -> Result<Option<Secret>> {
        let from_variable = env.iter().find_map(|(name, value)| {
            let named = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            value.to_str().filter(|_| named.eq_ignore_ascii_case(host)).map(str::to_owned)
        });
        let token = from_variable
            .or_else(|| self.tokens.get(host).cloned())
            .map_or_else(|| self.ask_helper(host), |token| Ok(Some(token)))?;
        token.map(|token| Secret::bearer(&token).map_err(|error| error.at(host))).transpose()
    }

    fn ask_helper(&self, host: &str) -> Result<Option<String>> {
        let Some((name, arguments)) = &self.helper else { return Ok(None) };
        let prefix = format!("terraform-credentials-{name}");
        let is_helper = |path: &PathBuf| {
            let rest = path.file_name().and_then(|name| name.to_str()?.strip_prefix(&prefix));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("_v") || rest == ".exe")
        };
        let list = |folder: &Path| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect::<Vec<_>>()
        };
        // Only the user's own plugin folder, never a repository's.
        let own_folder = self.plugin_folders.first().filter(|folder| folder.is_absolute());
        let top = own_folder.map(|folder| list(folder)).unwrap_or_default();
        let below: Vec<PathBuf> = top.iter().flat_map(|folder| list(folder)).collect();
        let Some(program) = top.into_iter().chain(below).filter(is_helper).max() else { return Ok(None) };
        let failed = |cause: String| {
            Error::unavailable(format!("{} gave no login for {host}: {cause}", program.display()))
                .help("run it by hand to see why")
        };
        let output = Command::new(&program).args(arguments).args(["get", host]).stdin(Stdio::null()).output();
        let output = output.map_err(|cause| failed(cause.to_string()))?;
        let reply =
            serde_json::from_slice::<serde_json::Value>(&output.stdout).ok().filter(|_| output.status.success());
        Ok(reply.ok_or_else(|| failed(output.status.to_string()))?["token"].as_str().map(str::to_owned))
    }
}

/// Whether a folder in Terraform's mirror layout has `address`, in whatever case.
fn holds(folder: &Path, address: &ProviderAddress) -> bool {
    let step = |folder: PathBuf, name: &&str| {
        let mut entries = fs::read_dir(folder).ok()?.flatten();
        entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path())
    };
    [address.host(), address.namespace(), address.name()].iter().try_fold(folder.to_owned(), step).is_some()
}
