//! Git repositories that the server offers over smart HTTP, through the real `git http-backend`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Request;

/// A work tree, whose commits and tags are served as soon as they are made.
pub struct Repository {
    pub dir: PathBuf,
}

/// Git with none of this machine's settings.
fn git(dir: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("GIT_CONFIG_NOSYSTEM", "1");
    command
        .args([
            "-c",
            "user.name=iacup test",
            "-c",
            "user.email=test@iacup.test",
        ])
        .current_dir(dir);
    command
}

impl Repository {
    pub(crate) fn create(dir: PathBuf) -> Self {
        fs::create_dir_all(&dir).unwrap();
        let repository = Self { dir };
        repository.git("init --initial-branch=main");
        repository
    }

    /// Its output. The arguments are split at spaces.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let output = git(&self.dir)
            .args(arguments.split(' '))
            .output()
            .expect("the tests of modules need git");
        assert!(
            output.status.success(),
            "git {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Writes `files`, commits all that is there, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            fs::create_dir_all(self.dir.join(name).parent().unwrap()).unwrap();
            fs::write(self.dir.join(name), text).unwrap();
        }
        self.git("add --ignore-removal .");
        self.git("commit --allow-empty --message=change");
        self.git("rev-parse HEAD")
    }

    /// Like `commit`, and makes or moves an annotated tag.
    pub fn release(&self, tag: &str, files: &[(&str, &str)]) -> String {
        let commit = self.commit(files);
        self.git(&format!("tag --force --annotate --message=release {tag}"));
        commit
    }

    /// Adds a submodule at `commit`, for the next commit.
    pub fn add_submodule(&self, path: &str, url: &str, commit: &str) {
        self.git(&format!(
            "update-index --add --cacheinfo 160000,{commit},{path}"
        ));
        self.git(&format!(
            "config --file .gitmodules submodule.{path}.path {path}"
        ));
        self.git(&format!(
            "config --file .gitmodules submodule.{path}.url {url}"
        ));
    }
}

/// A status, header lines and a body.
type Answer = (u16, Vec<String>, Vec<u8>);

/// For a request of Git's. `None` if there is no such repository below `top`.
pub(crate) fn answer(top: &Path, request: &Request, body: &[u8]) -> Option<io::Result<Answer>> {
    let (path, query) = request
        .target
        .split_once('?')
        .unwrap_or((&request.target, ""));
    let service = ["/info/refs", "/git-upload-pack"]
        .into_iter()
        .find(|service| path.ends_with(service))?;
    let dir = Some(top.join(path.strip_suffix(service)?.trim_end_matches(".git")))
        .filter(|dir| dir.join(".git").exists())?;
    let header = |name: &str| request.headers.get(name).cloned().unwrap_or_default();
    let mut command = git(&dir);
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", &dir)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .envs([
            ("PATH_INFO", format!("/.git{service}")),
            ("QUERY_STRING", query.to_owned()),
            (
                "REQUEST_METHOD",
                if body.is_empty() { "GET" } else { "POST" }.to_owned(),
            ),
            ("CONTENT_LENGTH", body.len().to_string()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
    let mut run = || {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        child.stdin.take().unwrap().write_all(body)?;
        let output = child.wait_with_output()?.stdout;
        let end = output
            .windows(4)
            .position(|bytes| bytes == b"\r\n\r\n")
            .ok_or(io::ErrorKind::InvalidData)?;
        let headers = Vec::from_iter(
            String::from_utf8_lossy(&output[..end])
                .lines()
                .map(str::to_owned),
        );
        let status = headers
            .iter()
            .find_map(|line| line.strip_prefix("Status: ")?[..3].parse().ok());
        Ok((status.unwrap_or(200), headers, output[end + 4..].to_vec()))
    };
    Some(run())
}
