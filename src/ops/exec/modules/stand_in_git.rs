//! iacup as Kustomize's `git`. In a new temporary folder, Kustomize runs `init`, `remote add origin URL`,
//! `fetch --depth=1 URL REF`, `checkout FETCH_HEAD` and `submodule update`. At the `fetch` of a locked base its files are
//! copied there, and the other steps do nothing. All else goes to the real `git`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::Command;

use iacup_shims::base::{Environment, Error, IoContext, Result};
use iacup_shims::launch::program_name;
use iacup_shims::model::ModuleKey;
use iacup_shims::project::IACUP_LOCK;
use serde::{Deserialize, Serialize};

use crate::sources::GitSource;
use crate::store::{InstalledModule, StoredModule};
use crate::sys::files;

/// The path of the file that holds `Bases`. It is in the same folder as the stand-in.
pub const BASES: &str = "IACUP_KUSTOMIZE_BASES";
/// Holds the remote's URL, until the real `git` takes the folder over.
const ORIGIN: &str = ".git/iacup-origin";

#[derive(Serialize, Deserialize)]
pub struct Bases {
    /// Each was checked against the lock just before Kustomize started.
    pub modules: Vec<(ModuleKey, StoredModule)>,
    /// No other base is expected, so fetching one would mean that iacup has misread an entry.
    pub is_all_locked: bool,
}

pub fn is_called_as_git(called: &OsStr) -> bool {
    program_name(called).is_some_and(|name| name == "git") && std::env::var_os(BASES).is_some()
}

/// Returns the exit code.
pub fn run_as_git(arguments: &[OsString]) -> Result<i32> {
    let (env, cwd) = (
        Environment::capture(),
        std::env::current_dir().cannot("read", Path::new("."))?,
    );
    let (list, origin) = (env.path(BASES).unwrap_or_default(), cwd.join(ORIGIN));
    let real_git = |arguments: &[&OsStr]| {
        let others = std::env::split_paths(env.get("PATH").unwrap_or_default())
            .filter(|dir| Some(&**dir) != list.parent());
        let path = std::env::join_paths(others).map_err(Error::new)?;
        let status = Command::new("git")
            .args(arguments)
            .env("PATH", path)
            .env_remove(BASES)
            .status();
        let missing = |cause| {
            Error::new(format!("cannot start git: {cause}"))
                .help("install git, or lock the base with `iacup lock`")
        };
        status
            .map(|status| status.code().unwrap_or(1))
            .map_err(missing)
    };
    let is_new_clone = cwd
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"kustomize-"));
    let words = Vec::from_iter(
        arguments
            .iter()
            .map(|word| word.to_str().unwrap_or_default()),
    );
    match words[..] {
        ["init"] if is_new_clone => {
            return fs::create_dir(cwd.join(".git"))
                .and_then(|()| fs::write(&origin, ""))
                .map(|()| 0)
                .cannot("write", &origin);
        }
        _ if !origin.exists() => {}
        ["remote", "add", "origin", url] => {
            return fs::write(&origin, url).map(|()| 0).cannot("write", &origin);
        }
        ["fetch", .., remote, reference] => {
            let url = if remote == "origin" {
                fs::read_to_string(&origin).cannot("read", &origin)?
            } else {
                remote.to_owned()
            };
            if copy_base(&list, &url, reference, &cwd)? {
                return Ok(0);
            }
            files::remove(&origin)?;
            real_git(&["init".as_ref()])?;
            real_git(&["remote", "add", "origin", &url].map(OsStr::new))?;
        }
        _ => return Ok(0),
    }
    real_git(&Vec::from_iter(arguments.iter().map(OsString::as_os_str)))
}

/// Returns whether the base is a locked one.
fn copy_base(list: &Path, url: &str, reference: &str, destination: &Path) -> Result<bool> {
    let bases: Bases =
        serde_json::from_slice(&fs::read(list).cannot("read", list)?).map_err(Error::new)?;
    let mut source = GitSource::new(url)?;
    source.set_reference(Some(reference.to_owned()))?;
    let asked = source.key();
    // Whether submodules are wanted is not known yet, and they do no harm.
    let is_asked_for =
        |key: &ModuleKey| key.address == asked.address && key.reference() == asked.reference();
    match bases.modules.into_iter().find(|(key, _)| is_asked_for(key)) {
        Some((_, stored)) => {
            let module = InstalledModule {
                receipt: stored.receipt()?,
                stored,
                is_new: false,
            };
            module.copy_into("", destination, &|_| false).map(|_| true)
        }
        None if bases.is_all_locked => Err(Error::new(format!(
            "Kustomize asks for {asked}, which is not in {IACUP_LOCK}"
        ))
        .help("write the base as REPOSITORY//FOLDER?ref=REF, and run `iacup lock`")),
        None => Ok(false),
    }
}
