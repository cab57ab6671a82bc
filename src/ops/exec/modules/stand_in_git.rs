//! iacup as Kustomize's `git`.
//!
//! In a new temporary folder, Kustomize runs `init`, `remote add origin URL`,
//! `fetch --depth=1 URL REF`, `checkout FETCH_HEAD` and `submodule update`. At the `fetch` of a
//! locked base its files are copied there, and the other steps do nothing. All else goes to the
//! real `git`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iacup_shims::base::{Environment, Error, IoContext, Result};
use iacup_shims::launch::program_name;
use iacup_shims::model::ModuleKey;
use iacup_shims::project::IACUP_LOCK;
use serde::{Deserialize, Serialize};

use crate::sources::GitSource;
use crate::store::{InstalledModule, StoredModule};
use crate::sys::files;

/// The variable that names the file of `Bases`, which is in the same folder as the stand-in.
pub const BASES: &str = "IACUP_KUSTOMIZE_BASES";
/// The file that holds the remote's URL. It exists until the real `git` takes the folder over.
const ORIGIN: &str = ".git/iacup-origin";

/// The locked bases of one build.
#[derive(Serialize, Deserialize)]
pub struct Bases {
    /// Each module was checked against the lock just before Kustomize started.
    pub modules: Vec<(ModuleKey, StoredModule)>,
    /// No other base is expected, so fetching one would mean that iacup has misread an entry.
    pub is_all_locked: bool,
}

pub fn is_called_as_git(called: &OsStr) -> bool {
    program_name(called).is_some_and(|name| name == "git") && std::env::var_os(BASES).is_some()
}

/// Runs one `git` command, and returns its exit code.
pub fn run_as_git(arguments: &[OsString]) -> Result<i32> {
    let git = StandIn::new()?;
    let words: Vec<&str> = arguments
        .iter()
        .map(|word| word.to_str().unwrap_or_default())
        .collect();

    if words == ["init"] && git.is_in_kustomizes_clone() {
        git.init()?;
        return Ok(0);
    }
    if !git.origin_file.exists() {
        return git.run_real_git(arguments);
    }

    match words[..] {
        ["remote", "add", "origin", url] => git.set_origin(url)?,
        ["fetch", .., remote, reference] => {
            let url = git.url_of(remote)?;
            let Some(base) = git.locked_base(&url, reference)? else {
                git.hand_folder_to_real_git(&url)?;
                return git.run_real_git(arguments);
            };
            git.copy(base)?;
        }
        _ => {}
    }
    Ok(0)
}

struct StandIn {
    env: Environment,
    cwd: PathBuf,
    bases_file: PathBuf,
    origin_file: PathBuf,
}

impl StandIn {
    fn new() -> Result<Self> {
        let env = Environment::capture();
        let cwd = std::env::current_dir().cannot("read", Path::new("."))?;
        Ok(Self {
            bases_file: env.path(BASES).unwrap_or_default(),
            origin_file: cwd.join(ORIGIN),
            env,
            cwd,
        })
    }

    fn is_in_kustomizes_clone(&self) -> bool {
        let name = self.cwd.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b"kustomize-")
    }

    fn init(&self) -> Result<()> {
        fs::create_dir(self.cwd.join(".git")).cannot("write", &self.origin_file)?;
        self.set_origin("")
    }

    fn set_origin(&self, url: &str) -> Result<()> {
        fs::write(&self.origin_file, url).cannot("write", &self.origin_file)
    }

    fn url_of(&self, remote: &str) -> Result<String> {
        if remote != "origin" {
            return Ok(remote.to_owned());
        }
        fs::read_to_string(&self.origin_file).cannot("read", &self.origin_file)
    }

    /// The stored base that Kustomize asks for, or `None` if the real `git` may fetch it.
    fn locked_base(&self, url: &str, reference: &str) -> Result<Option<StoredModule>> {
        let json = fs::read(&self.bases_file).cannot("read", &self.bases_file)?;
        let bases: Bases = serde_json::from_slice(&json).map_err(Error::new)?;
        let mut source = GitSource::new(url)?;
        source.set_reference(Some(reference.to_owned()))?;
        let asked = source.key();

        for (key, stored) in bases.modules {
            // Whether submodules are wanted is not known yet, and they do no harm.
            if key.address == asked.address && key.reference() == asked.reference() {
                return Ok(Some(stored));
            }
        }
        if bases.is_all_locked {
            let problem = format!("Kustomize asks for {asked}, which is not in {IACUP_LOCK}");
            let help = "write the base as REPOSITORY//FOLDER?ref=REF, and run `iacup lock`";
            return Err(Error::new(problem).help(help));
        }
        Ok(None)
    }

    fn copy(&self, stored: StoredModule) -> Result<()> {
        let module = InstalledModule {
            receipt: stored.receipt()?,
            stored,
            is_new: false,
        };
        module.copy_into("", &self.cwd, &|_| false)?;
        Ok(())
    }

    /// Has the real `git` repeat the steps that the stand-in has only noted.
    fn hand_folder_to_real_git(&self, url: &str) -> Result<()> {
        files::remove(&self.origin_file)?;
        self.run_real_git(&["init"])?;
        self.run_real_git(&["remote", "add", "origin", url])?;
        Ok(())
    }

    /// Runs the next `git` on PATH, and returns its exit code.
    fn run_real_git(&self, arguments: &[impl AsRef<OsStr>]) -> Result<i32> {
        let stand_ins_folder = self.bases_file.parent();
        let folders = std::env::split_paths(self.env.get("PATH").unwrap_or_default())
            .filter(|folder| Some(folder.as_path()) != stand_ins_folder);
        let path = std::env::join_paths(folders).map_err(Error::new)?;

        let mut command = Command::new("git");
        command.args(arguments).env("PATH", path).env_remove(BASES);
        match command.status() {
            Ok(status) => Ok(status.code().unwrap_or(1)),
            Err(cause) => Err(Error::new(format!("cannot start git: {cause}"))
                .help("install git, or lock the base with `iacup lock`")),
        }
    }
}
