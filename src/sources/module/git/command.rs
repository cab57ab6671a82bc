//! Runs the user's own `git`, since that is where their SSH keys, credential helpers and `insteadOf` rules work.

use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::{Environment, Error, IoContext, Result};
use tempfile::NamedTempFile;

use super::GitSource;
use crate::sys::{OnInterrupt, child, files};

/// A hook that calls Terraform passes these on, and they would point `git` at the user's own repository.
const OF_ANOTHER_REPOSITORY: &str = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR \
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_REPLACE_REF_BASE GIT_ATTR_SOURCE \
    GIT_QUARANTINE_PATH GIT_PREFIX GIT_DEFAULT_HASH";

/// They make the files the same on every machine, and keep anything else from running.
const SETTINGS: [&str; 9] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=/dev/null",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "protocol.ext.allow=never",
    "gc.auto=0",
    "maintenance.auto=false",
    "tar.umask=0022",
];

pub struct Git<'a> {
    pub source: &'a GitSource,
    pub env: &'a Environment,
    /// An empty folder, or a bare repository of iacup's own.
    pub dir: &'a Path,
    /// Git's own rules then forbid it what a repository may not ask for, such as a path on this machine.
    pub is_submodule: bool,
}

impl Git<'_> {
    /// Its output.
    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        const LARGEST_OUTPUT: u64 = 256 << 20;
        self.stream(arguments, |output| {
            let mut bytes = Vec::new();
            output
                .take(LARGEST_OUTPUT)
                .read_to_end(&mut bytes)
                .map(|_| bytes)
                .cannot("read the output of git in", self.dir)
        })
    }

    pub fn stream<T>(
        &self,
        arguments: &[&str],
        read: impl FnOnce(&mut ChildStdout) -> Result<T>,
    ) -> Result<T> {
        let (mut command, mut messages) = (
            self.command(),
            tempfile::tempfile_in(self.dir).cannot("write in", self.dir)?,
        );
        let _key = self.use_ssh_key(&mut command)?;
        command
            .args(arguments)
            .stderr(messages.try_clone().cannot("write in", self.dir)?);
        let (mut child, _ends_with_iacup) = child::start_helper(&mut command).map_err(|cause| {
            Error::unavailable(format!(
                "cannot start git, which fetches {}: {cause}",
                self.source.address
            ))
            .help("install git, or set IACUP_MIRROR to a mirror that has this module")
        })?;
        let outcome = child.stdout.take().map(|mut output| {
            read(&mut output).and_then(|value| {
                io::copy(&mut output, &mut io::sink())
                    .map(|_| value)
                    .cannot("read from git in", self.dir)
            })
        });
        let status = child.wait().cannot("wait for git in", self.dir)?;
        match outcome {
            Some(Ok(value)) if status.success() => return Ok(value),
            // Closing the pipe is what ended git.
            Some(Err(error)) if status.success() || matches!(status.code(), None | Some(141)) => {
                return Err(error);
            }
            _ => {}
        }
        let mut bytes = Vec::new();
        messages
            .rewind()
            .and_then(|()| messages.take(4000).read_to_end(&mut bytes))
            .cannot("read in", self.dir)?;
        let text = self.source.secrets.iter().fold(
            String::from_utf8_lossy(&bytes).into_owned(),
            |text, secret| text.replace(secret, "***"),
        );
        let error = Error::unavailable(format!("cannot fetch {} with git", self.source.address));
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        Err(lines
            .fold(error, Error::note)
            .help("check the address, and that git has a login for it: try `git ls-remote`"))
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        for name in OF_ANOTHER_REPOSITORY.split(' ') {
            command.env_remove(name);
        }
        command
            .env("GIT_DIR", self.dir)
            .env("GIT_ATTR_NOSYSTEM", "1")
            .current_dir(self.dir);
        command.envs(self.is_submodule.then_some(("GIT_PROTOCOL_FROM_USER", "0")));
        // With nobody to answer, a question about a password would wait forever.
        command.envs((!io::stderr().is_terminal()).then_some(("GIT_TERMINAL_PROMPT", "0")));
        for (name, value) in [
            ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
            ("GIT_HTTP_LOW_SPEED_TIME", "120"),
        ] {
            command.env(name, self.env.get(name).unwrap_or(value.as_ref()));
        }
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        command
    }

    /// The key of `sshkey=` is in a file that only this user can read, and only while git runs.
    fn use_ssh_key(&self, command: &mut Command) -> Result<Option<(NamedTempFile, OnInterrupt)>> {
        let Some(encoded) = &self.source.ssh_key else {
            return Ok(None);
        };
        let invalid = || {
            Error::new(format!(
                "the `sshkey` for {} is not Base64",
                self.source.address
            ))
            .help("correct it")
        };
        let key = BASE64_STANDARD.decode(encoded).map_err(|_| invalid())?;
        let mut file = NamedTempFile::new_in(self.dir).cannot("write in", self.dir)?;
        let path = file.path();
        let quoted = shlex::try_quote(&path.to_string_lossy().replace('\\', "/"))
            .map_err(Error::new)?
            .into_owned();
        let removal = files::remove_on_interrupt(path);
        file.write_all(&key).cannot("write in", self.dir)?;
        command.env(
            "GIT_SSH_COMMAND",
            format!(
                "{} -i {quoted}",
                self.env.text("GIT_SSH_COMMAND")?.unwrap_or("ssh")
            ),
        );
        Ok(Some((file, removal)))
    }
}
