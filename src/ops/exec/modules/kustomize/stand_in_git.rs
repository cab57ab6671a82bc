//! iacup as Kustomize's `git`.
//!
//! In a new temporary folder, Kustomize runs `init`, `remote add origin URL`,
//! `fetch --depth=1 URL REF`, `checkout FETCH_HEAD` and, if it wants submodules,
//! `submodule update`. At the `fetch` the base is admitted and its files are copied there. A base
//! that is left to the tool, and every other program's call, goes to the real `git`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::program_name;
use iacup_shims::model::ModuleKey;
use iacup_shims::project::ProjectReader;
use iacup_shims::settings::Settings;

use super::prediction::{admit_bases, base_in_use, is_in_repository};
use super::session::{Event, Request, SESSION_VARIABLE, Session};
use crate::ops::exec::modules::admit::{Admitted, MayAdd, leave_to_tool};
use crate::ops::{Services, start_services};
use crate::sources::{GitSource, ModuleOrigin, RemoteModule};
use crate::store::{InstalledModule, StoredModule};
use crate::sys::{Terminal, files};

/// The file that holds the remote's URL. It exists until the real `git` takes the folder over.
const ORIGIN: &str = ".git/iacup-origin";
/// The file that holds the ref of a base that was copied without its submodules.
const LACKS_SUBMODULES: &str = ".git/iacup-lacks-submodules";

pub fn is_called_as_git(called: &OsStr) -> bool {
    program_name(called).is_some_and(|name| name == "git")
        && std::env::var_os(SESSION_VARIABLE).is_some()
}

/// Runs one `git` command, and returns its exit code.
pub fn run_as_git(arguments: &[OsString]) -> Result<i32> {
    let git = StandIn::new()?;
    let words: Vec<&str> = arguments
        .iter()
        .map(|word| word.to_str().unwrap_or_default())
        .collect();

    let is_iacups = git.clone_dir.join(ORIGIN).exists();
    let is_done = match words[..] {
        ["clone", .., dir] if git.session.has_full_lock && is_kustomizes_clone(Path::new(dir)) => {
            return Err(too_old());
        }
        ["init"] if is_kustomizes_clone(&git.clone_dir) => git.note(ORIGIN, "")?,
        _ if !is_iacups => false,
        ["remote", "add", "origin", url] => git.note(ORIGIN, url)?,
        ["fetch", .., reference] => git.fetch(reference)?,
        ["submodule", ..] => git.add_submodules()?,
        _ => true,
    };
    if is_done {
        return Ok(0);
    }
    git.run_real_git(arguments)
}

pub fn too_old() -> Error {
    Error::new("Kustomize before 4.0 cannot be given the bases of a full lock")
        .help("use a later one, or kubectl 1.21 or later")
}

/// Whether `dir` is named as Kustomize names its temporary folders.
fn is_kustomizes_clone(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().as_encoded_bytes();
    let number = name.strip_prefix(b"kustomize-");
    number.is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}

/// The methods that answer a command return whether it is done, or is left to the real `git`.
struct StandIn {
    /// The folder of the stand-in and of its session.
    folder: PathBuf,
    session: Session,
    /// The folder in which `git` was started.
    clone_dir: PathBuf,
}

impl StandIn {
    fn new() -> Result<Self> {
        let folder = PathBuf::from(std::env::var_os(SESSION_VARIABLE).unwrap_or_default());
        let session = Session::read(&folder)?;
        restore_environment(&folder, &session)?;
        Ok(Self {
            clone_dir: std::env::current_dir().cannot("read", Path::new("."))?,
            folder,
            session,
        })
    }

    fn note(&self, name: &str, text: &str) -> Result<bool> {
        files::create_folders(&self.clone_dir.join(".git"))?;
        let path = self.clone_dir.join(name);
        fs::write(&path, text).cannot("write", &path)?;
        Ok(true)
    }

    fn noted(&self, name: &str) -> Result<String> {
        let path = self.clone_dir.join(name);
        fs::read_to_string(&path).cannot("read", &path)
    }

    fn fetch(&self, reference: &str) -> Result<bool> {
        let url = self.noted(ORIGIN)?;
        let mut source = match source_of(&url, reference) {
            Ok(source) => source,
            Err(why) => return self.leave_unreadable_source(&url, why),
        };

        // Kustomize tells only later whether it wants submodules. If the lock has the base without
        // them, that is copied first.
        let mut without_submodules = source.clone();
        without_submodules.leave_out_submodules();
        if self.is_predicted(&without_submodules.key())
            || (!self.is_predicted(&source.key()) && self.is_locked(&without_submodules.key())?)
        {
            source = without_submodules;
            self.note(LACKS_SUBMODULES, reference)?;
        }

        let request = Request {
            url: url.clone(),
            key: source.key(),
        };
        if !self.is_predicted(&request.key) && !self.is_locked(&request.key)? {
            self.check_is_no_file(&request)?;
        }
        Event::Asked(request).record(&self.folder)?;
        self.serve(&url, source)
    }

    /// Replaces a base that was copied without its submodules.
    fn add_submodules(&self) -> Result<bool> {
        if !self.clone_dir.join(LACKS_SUBMODULES).exists() {
            return Ok(true);
        }
        let url = self.noted(ORIGIN)?;
        let reference = self.noted(LACKS_SUBMODULES)?;
        for entry in fs::read_dir(&self.clone_dir).cannot("read", &self.clone_dir)? {
            files::remove(&entry.cannot("read", &self.clone_dir)?.path())?;
        }

        if self.serve(&url, source_of(&url, &reference)?)? {
            return Ok(true);
        }
        self.run_real_git(&["fetch", "--depth=1", &url, &reference])?;
        self.run_real_git(&["checkout", "FETCH_HEAD"])?;
        Ok(false)
    }

    /// Kustomize tries the URL of a file that it could not download as a base. That repository
    /// must not get into the lock.
    fn check_is_no_file(&self, request: &Request) -> Result<()> {
        let mut file_urls = self.session.file_urls.iter();
        if file_urls.any(|file_url| is_in_repository(file_url, &request.url)) {
            let problem = "Kustomize could not download a file, and tried its URL as a base";
            return Err(Error::new(problem).help("check that URL"));
        }

        let events = Event::read_all(&self.folder)?;
        if self.session.may_run_again && matches!(events.last(), Some(Event::Refused(_))) {
            Event::PutOff(request.clone()).record(&self.folder)?;
            return Err(Error::new("this may be a file or a base").help("run `iacup lock`"));
        }
        Ok(())
    }

    fn is_predicted(&self, key: &ModuleKey) -> bool {
        self.session.bases.iter().any(|base| base.key == *key)
    }

    fn is_locked(&self, key: &ModuleKey) -> Result<bool> {
        let settings = self.settings()?;
        let lock = ProjectReader::new(&settings, settings.host).lock(&self.session.user)?;
        let full_lock = lock.as_ref().and_then(|lock| lock.full.as_ref());
        Ok(full_lock.is_some_and(|full_lock| full_lock.modules.contains_key(key)))
    }

    fn serve(&self, url: &str, source: GitSource) -> Result<bool> {
        let Some(stored) = self.admit(source)? else {
            return self.hand_folder_to_real_git(url);
        };
        let module = InstalledModule {
            receipt: stored.receipt()?,
            stored,
            is_new: false,
        };
        module.copy_into("", &self.clone_dir, &|_| false)?;
        Ok(true)
    }

    /// The content of the base, or `None` if the real `git` may fetch it.
    fn admit(&self, source: GitSource) -> Result<Option<StoredModule>> {
        let key = source.key();
        if let Some(base) = self.session.bases.iter().find(|base| base.key == key) {
            return Ok(base.stored.clone());
        }

        let remote = RemoteModule {
            origin: ModuleOrigin::Git(source),
            folder: String::new(),
        };
        let mut used = base_in_use(remote, &self.session.user, None);
        used.knows_folder = false;

        let services = self.services()?;
        let reader = ProjectReader::new(&services.settings, services.settings.host);
        match admit_bases(&services, &reader, &[used])?.pop() {
            Some(Admitted::Served { module, .. }) => Ok(Some(module.stored.clone())),
            _ => Ok(None),
        }
    }

    /// A source that iacup cannot read is a gap, and meets no policy on addresses.
    fn leave_unreadable_source(&self, url: &str, why: Error) -> Result<bool> {
        let services = self.services()?;
        let reader = ProjectReader::new(&services.settings, services.settings.host);
        let user = &self.session.user;
        let policy = reader.policy(user)?.and(&reader.policy(&self.session.cwd)?);
        if policy.limits_addresses() {
            return Err(why);
        }
        leave_to_tool(&services, user, why, MayAdd::Yes)?;
        self.hand_folder_to_real_git(url)
    }

    fn settings(&self) -> Result<Settings> {
        let cwd = &self.session.cwd;
        std::env::set_current_dir(cwd).cannot("read", cwd)?;
        Settings::capture()
    }

    fn services(&self) -> Result<Services> {
        let refresh = false;
        start_services(self.settings()?, Terminal::for_shim(), refresh)
    }

    /// Has the real `git` repeat the steps that the stand-in has only noted.
    fn hand_folder_to_real_git(&self, url: &str) -> Result<bool> {
        files::remove(&self.clone_dir.join(".git"))?;
        self.run_real_git(&["init", "--quiet"])?;
        self.run_real_git(&["remote", "add", "origin", url])?;
        Ok(false)
    }

    /// Runs the next `git` on PATH, and returns its exit code.
    fn run_real_git(&self, arguments: &[impl AsRef<OsStr>]) -> Result<i32> {
        let mut command = Command::new("git");
        match command
            .args(arguments)
            .current_dir(&self.clone_dir)
            .status()
        {
            Ok(status) => Ok(status.code().unwrap_or(1)),
            Err(cause) => Err(Error::new(format!("cannot start git: {cause}"))
                .help("install git, or lock the base with `iacup lock`")),
        }
    }
}

fn source_of(url: &str, reference: &str) -> Result<GitSource> {
    let mut source = GitSource::new(url)?;
    source.set_reference(Some(reference.to_owned()))?;
    Ok(source)
}

/// Gives this process the user's own PATH and proxy, for its downloads and for the real `git`.
#[allow(unsafe_code, reason = "std has no safe way to change a variable")]
fn restore_environment(folder: &Path, session: &Session) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let other_folders = std::env::split_paths(&path).filter(|entry| entry != folder);
    let users_path = std::env::join_paths(other_folders).map_err(Error::new)?;

    // SAFETY: this is the stand-in's first step, so the process has no other thread.
    unsafe {
        std::env::set_var("PATH", users_path);
        for (name, value) in &session.users_variables {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
    Ok(())
}
