//! iacup as terragrunt's `git`.
//!
//! To download a source, terragrunt runs `clone URL DIR` and `checkout REF`. In a folder that
//! exists it runs `init`, `remote add origin -- URL`, `fetch`, `reset`, `checkout REF` and `pull`.
//! Both end with `submodule update`. The stand-in notes each command, and serves the source at that
//! last one. All other calls go to the real `git`.

use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::{Environment, Error, IoContext, Result, real_path};
use iacup_shims::launch::{BELOW_ENGINE, Launch, program_name};
use iacup_shims::project::terragrunt_hash;
use serde::{Deserialize, Serialize};

use super::download::{self, Destination, Download, Outcome};
use super::run::{HOOK_NAME, Run, folder_on_path, is_folder_of_run, users_path};
use crate::sys::{child, files};

/// This file marks a checkout that iacup could not serve, so that it is not downloaded at each run.
pub const LEFT_TO_GIT: &str = ".git/iacup-left-to-git";

pub struct TerragruntsGit {
    env: Environment,
    /// The private folder of the run.
    folder: PathBuf,
}

/// What terragrunt has asked for so far, in one download.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    url: Option<String>,
    reference: Option<String>,
    /// The commands that the real `git` must repeat if iacup cannot serve the source.
    commands: Vec<Vec<String>>,
}

impl TerragruntsGit {
    /// The stand-in, if iacup was started under that name during a run of terragrunt.
    pub fn called_as(program: &OsStr) -> Option<Self> {
        if program_name(program)? != "git" {
            return None;
        }
        let env = Environment::capture();
        let folder = match Path::new(program).parent() {
            Some(folder) if is_folder_of_run(folder) => folder.to_owned(),
            _ => folder_on_path(&env)?,
        };
        Some(Self { env, folder })
    }

    /// Runs one `git` command, and returns its exit code.
    pub fn run(&self, arguments: &[OsString], stdout: &mut dyn Write) -> Result<i32> {
        let words: Option<Vec<&str>> = arguments.iter().map(|word| word.to_str()).collect();
        let is_terragrunts = self
            .env
            .get(HOOK_NAME)
            .or(self.env.get(BELOW_ENGINE))
            .is_none();
        if is_terragrunts
            && let Some(words) = words
            && let Some(cwd) = real_path(Path::new("."))
            && let Some(exit_code) = self.answer(&cwd, &words, stdout)?
        {
            return Ok(exit_code);
        }
        Err(child::become_tool(&self.real_git(arguments)?))
    }

    /// The exit code of a command that belongs to a download, or `None` for any other.
    fn answer(&self, cwd: &Path, words: &[&str], stdout: &mut dyn Write) -> Result<Option<i32>> {
        match words {
            ["clone", .., url, dir] if Destination::of_clone(Path::new(dir)).is_some() => {
                files::create_folders(Path::new(dir))?;
                let notes = Notes {
                    url: Some((*url).to_owned()),
                    ..Notes::default()
                };
                let dir = real_path(Path::new(dir)).unwrap_or(dir.into());
                self.note(&dir, notes, words)
            }
            ["init"] if Destination::of_update(cwd).is_some() => {
                self.note(cwd, Notes::default(), words)
            }
            // Terragrunt asks for the default branch of a source with no `ref`, and does without.
            ["ls-remote", "--symref", "--", _, "HEAD"] => Ok(Some(1)),
            // Terragrunt asks for the version before it uses an `sshkey=`.
            ["version"] if self.real_git(words).is_err() => print(stdout, "git version 2.40.0"),
            _ => match self.read_notes(cwd) {
                Some(notes) => self.continue_download(cwd, notes, words, stdout),
                None => Ok(None),
            },
        }
    }

    fn continue_download(
        &self,
        dir: &Path,
        mut notes: Notes,
        words: &[&str],
        stdout: &mut dyn Write,
    ) -> Result<Option<i32>> {
        let Some(url) = notes.url.clone() else {
            if let ["remote", "add", "origin", "--", url] = words {
                notes.url = Some((*url).to_owned());
                return self.note(dir, notes, words);
            }
            // The `init` was a `run_cmd`'s, and began no download.
            files::remove(&self.notes_file(dir))?;
            self.repeat(&notes)?;
            return Ok(None);
        };

        match words {
            ["checkout", reference] => {
                notes.reference = Some((*reference).to_owned()).filter(|name| !name.is_empty());
                self.note(dir, notes, words)
            }
            ["fetch" | "reset" | "pull", ..] => self.note(dir, notes, words),
            // Terragrunt checks out whatever this prints.
            ["rev-parse", "--verify", .., name] => {
                print(stdout, name.trim_end_matches("^{commit}"))
            }
            ["submodule", "update", ..] => {
                files::remove(&self.notes_file(dir))?;
                notes.commands.push(owned(words));
                self.finish_download(dir, url, &notes).map(Some)
            }
            _ => {
                files::remove(&self.notes_file(dir))?;
                let command = words.first().unwrap_or(&"");
                let problem = format!("iacup does not expect `git {command}` in a download");
                Err(Error::new(problem).help("update iacup, or use an earlier terragrunt"))
            }
        }
    }

    fn finish_download(&self, dir: &Path, url: String, notes: &Notes) -> Result<i32> {
        let run = Run::read(&self.folder)?;
        let download = Download {
            url,
            reference: notes.reference.clone(),
            is_shallow: notes
                .commands
                .iter()
                .flatten()
                .any(|word| word == "--depth"),
            ssh_key: self.ssh_key(),
        };
        match download::serve(&run, &download, dir) {
            Ok(Outcome::Served) => return Ok(0),
            Ok(Outcome::LeftToGit) => {}
            Err(error) => {
                // A failed clone leaves no folder. One that has files in it stays.
                let _ = fs::remove_dir(dir);
                return Err(error);
            }
        }

        let exit_code = self.repeat(notes)?;
        if exit_code == 0 && !run.overrides_sources {
            // Without the mark, the source is only downloaded more often.
            let _ = fs::write(dir.join(LEFT_TO_GIT), "");
        }
        Ok(exit_code)
    }

    /// The key of a source's `sshkey=` in Base64, which terragrunt has written to a file for `ssh`.
    fn ssh_key(&self) -> Option<String> {
        let command = self.env.get("GIT_SSH_COMMAND")?.to_str()?;
        let file = Path::new(command.rsplit_once(" -i ")?.1);
        if !file.file_name()?.to_str()?.starts_with("go-getter") {
            return None;
        }
        Some(BASE64_STANDARD.encode(fs::read(file).ok()?))
    }

    fn notes_file(&self, dir: &Path) -> PathBuf {
        let name = terragrunt_hash(&dir.to_string_lossy());
        self.folder.join(format!("download-{name}"))
    }

    fn read_notes(&self, dir: &Path) -> Option<Notes> {
        serde_json::from_slice(&fs::read(self.notes_file(dir)).ok()?).ok()
    }

    /// Adds a command to the notes of the download into `dir`, and answers it with success.
    fn note(&self, dir: &Path, mut notes: Notes, words: &[&str]) -> Result<Option<i32>> {
        notes.commands.push(owned(words));
        let file = self.notes_file(dir);
        let json = serde_json::to_vec(&notes).map_err(Error::new)?;
        fs::write(&file, json).cannot("write", &file)?;
        Ok(Some(0))
    }

    /// Has the real `git` run the commands that were only noted, up to the first that fails.
    fn repeat(&self, notes: &Notes) -> Result<i32> {
        for command in &notes.commands {
            let mut words = command.clone();
            // With no `ref`, this is terragrunt's guess at the default branch.
            if notes.reference.is_none()
                && let Some(at) = words.iter().position(|word| word == "--branch")
            {
                words.drain(at..words.len().min(at + 2));
            }

            let git = self.real_git(&words)?;
            let status = git.command().status();
            let status = status.map_err(|cause| git.cannot_start(&cause))?;
            if !status.success() {
                return Ok(status.code().unwrap_or(1));
            }
        }
        Ok(0)
    }

    /// The next `git` on PATH, with these arguments.
    fn real_git(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Launch> {
        let folders = users_path(&self.env);
        let name = format!("git{EXE_SUFFIX}");
        let mut candidates = folders.iter().map(|folder| folder.join(&name));
        let Some(program) = candidates.find(|program| program.is_file()) else {
            return Err(Error::new("cannot start git: it is not on PATH").help("install git"));
        };

        let arguments = arguments.iter().map(OsString::from).collect();
        let mut launch = Launch::new(program, arguments);
        launch.set("PATH", std::env::join_paths(folders).map_err(Error::new)?);
        Ok(launch)
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// Answers a command with one line, and with success.
fn print(stdout: &mut dyn Write, line: &str) -> Result<Option<i32>> {
    writeln!(stdout, "{line}").map_err(Error::new)?;
    Ok(Some(0))
}
