//! Running another platform's programs on Linux.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use iacup_shims::model::{Arch, Os, Platform, detect_host};
use iacup_testkit::Sandbox;

use super::wine::Wine;

/// qemu alone cannot start an arm64 child. A private table of formats can, and leaves the machine's as it is.
const WITH_QEMU: &str = "/bin/mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
    /bin/cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register && exec \"$@\"";

pub struct Machine {
    pub platform: Platform,
    means: Means,
}

enum Means {
    /// The words to put before a program's name, if any.
    Prefix(&'static [&'static str]),
    Wine(Wine),
}

impl Machine {
    /// `None` if there is no way to run the platform's programs.
    pub fn start(platform: Platform) -> Result<Option<Self>> {
        let host = detect_host()?;
        let means = match (host.arch, platform.os, platform.arch) {
            _ if platform == host => Means::Prefix(&[]),
            (Arch::Amd64, Os::Linux, Arch::X86) => Means::Prefix(&["/usr/bin/setarch", "i686"]),
            (_, Os::Linux, Arch::Arm64) => {
                Means::Prefix(&["/usr/bin/unshare", "-Urm", "/bin/sh", "-c", WITH_QEMU, "-"])
            }
            (Arch::Amd64, Os::Windows, Arch::Amd64) => Means::Wine(Wine::start()?),
            _ => return Ok(None),
        };
        Ok(Some(Self { platform, means }))
    }

    pub fn command(&self, sandbox: &Sandbox, program: &Path) -> Command {
        match &self.means {
            Means::Prefix([]) => sandbox.command(program),
            Means::Prefix([first, rest @ ..]) => {
                let mut command = sandbox.command(first);
                command.args(rest).arg(program);
                command
            }
            Means::Wine(wine) => wine.command(sandbox, program),
        }
    }
}
