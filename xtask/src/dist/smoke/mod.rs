//! A new user's first minute with each archive that can run on this machine.

mod machine;
mod windows;
mod wine;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::read::GzDecoder;
use iacup_shims::model::{Arch, Os, Platform, Version};
use iacup_testkit::executables::{self, PLATFORMS};
use iacup_testkit::{Binaries, Release, Run, Sandbox};
pub use machine::Machine;

use super::{build_program, pack};
use crate::tally::Tally;
use crate::workspace;

const AWKWARD: [&str; 9] = [
    "",
    "two words",
    "-var=a=\"b c\"",
    "it's",
    r"C:\ends in\",
    r#"\\""#,
    "$HOME %PATH% ^&|*",
    "größe 日本",
    "+1.0",
];

/// A user who has unpacked an archive, and a vendor with Terraform 1.5.7.
struct Trial<'a> {
    machine: &'a Machine,
    sandbox: Sandbox,
    release: Release,
    stand_in: &'a [u8],
}

pub fn run(dist: &Path, platforms: &[Platform]) -> Result<()> {
    let mut tally = Tally::default();
    for &platform in platforms {
        let Some(machine) = Machine::start(platform)? else {
            tally.skip(&platform.to_string(), "this machine cannot run it");
            continue;
        };
        let stand_in = fs::read(build_program(
            platform,
            &workspace::root().join("tests/kit/stand_in.rs"),
        )?)?;
        let unpacked = tempfile::tempdir()?;
        let archive = File::open(dist.join(pack::archive_name(&Version::of_iacup(), platform)))?;
        match platform.os {
            Os::Windows => zip::ZipArchive::new(archive)?.extract(&unpacked)?,
            _ => tar::Archive::new(GzDecoder::new(archive)).unpack(&unpacked)?,
        }
        let trial = || Trial::new(&machine, unpacked.path(), &stand_in);
        tally.check(
            &format!("{platform}: setup, a verified install and a shimmed call"),
            || first_minute(&trial()),
        );
        if platform == Platform::new(Os::Windows, Arch::Amd64) {
            for (name, check) in windows::CHECKS {
                tally.check(&format!("{platform}: {name}"), || check(&trial()));
            }
        }
    }
    tally.finish("smoke")
}

impl<'a> Trial<'a> {
    fn new(machine: &'a Machine, unpacked: &Path, stand_in: &'a [u8]) -> Self {
        let sandbox = Sandbox::new(&Binaries(unpacked.to_owned()));
        let build = |name: &'static str| match name == machine.platform.to_string() {
            true => (
                name,
                executables::labelled(stand_in, &format!("terraform for {name}")),
            ),
            false => (name, executables::header(name)),
        };
        let release = sandbox
            .vendor
            .publish_programs("terraform", "1.5.7", &PLATFORMS.map(build));
        sandbox.write(".terraform-version", "1.5.7\n");
        Self {
            machine,
            sandbox,
            release,
            stand_in,
        }
    }

    fn in_folder(&self, folder: &Path, name: &str) -> PathBuf {
        folder.join(format!(
            "{name}{}",
            self.machine.platform.os.executable_suffix()
        ))
    }

    fn placed(&self, name: &str) -> PathBuf {
        self.in_folder(&self.sandbox.home.join("bin"), name)
    }

    fn run(&self, program: &Path, arguments: &[&str]) -> Run {
        Run::of(self.machine.command(&self.sandbox, program).args(arguments))
    }

    /// Runs the `iacup` that came out of the archive.
    fn downloaded(&self, arguments: &[&str]) -> Run {
        self.run(
            &self.in_folder(&self.sandbox.binaries.0, "iacup"),
            arguments,
        )
    }
}

fn first_minute(trial: &Trial<'_>) -> Result<()> {
    let (vendor, platform) = (&trial.sandbox.vendor, trial.machine.platform.to_string());
    let (iacup, terraform) = (trial.placed("iacup"), trial.placed("terraform"));
    trial.downloaded(&["setup"]).ok().says("added it to PATH");
    assert!(
        iacup::carried_shim(&fs::read(&iacup)?) == Some(&fs::read(&terraform)?),
        "it is not the small shim"
    );

    let asset = &trial.release.assets[&platform];
    let genuine = vendor.get(asset).unwrap_or_default();
    vendor.put(asset, [genuine.as_slice(), b"\0"].concat());
    trial
        .run(&iacup, &["install"])
        .exits(1)
        .says("checksum mismatch");
    vendor.put(asset, genuine);

    // The first call goes through the manager, which installs; the second does not.
    for _ in 0..2 {
        let expected = AWKWARD.map(|argument| format!("[{argument}]")).join("\n");
        trial
            .run(&terraform, &[&["echo"], AWKWARD.as_slice()].concat())
            .prints(&expected);
    }
    trial.run(&terraform, &["exit", "2"]).exits(2);
    trial
        .run(&terraform, &["version"])
        .prints(&format!("terraform for {platform}"));
    assert_eq!(
        vendor.count(".zip"),
        vendor.count(&format!("{platform}.zip")),
        "it asked for another platform's build"
    );

    trial
        .run(&iacup, &["self", "uninstall", "--yes"])
        .ok()
        .says("off PATH");
    assert!(!trial.sandbox.home.join("bin").exists() && !trial.sandbox.home.join("tools").exists());
    Ok(())
}
