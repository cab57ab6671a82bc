//! Each command that writes, and what must be true once it has exited 0.

use anyhow::{Result, ensure};
use iacup_testkit::Sandbox;
use iacup_testkit::executables::host;
use rand::prelude::{Rng, StdRng};

pub const ROOTS: [&str; 2] = ["one", "two"];
/// Both roots begin on the first. Nothing ever pins the last.
pub const VERSIONS: [&str; 4] = ["1.5.7", "1.8.5", "1.9.8", "1.0.0"];
pub const MODULE: &str = "https://modules.example.test/net.zip";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    Install {
        force: bool,
    },
    Uninstall(&'static str),
    Prune,
    Verify {
        repair: bool,
    },
    Pin {
        root: &'static str,
        version: &'static str,
    },
    Default(&'static str),
    UpgradeLocks,
    Upgrade,
    UpgradingInit(&'static str),
    Mirror {
        root: &'static str,
        version: &'static str,
    },
    Export(&'static str),
    Setup,
}

impl Job {
    pub fn random(random: &mut StdRng) -> Self {
        let (root, version) = (
            ROOTS[random.gen_range(0..2)],
            VERSIONS[random.gen_range(1..3)],
        );
        match random.gen_range(0..12) {
            0 => Self::Install {
                force: random.r#gen(),
            },
            1 => Self::Uninstall(
                ["terraform@1.5.7", "hashicorp/thing@1.0.0"][random.gen_range(0..2)],
            ),
            2 => Self::Prune,
            3 => Self::Verify {
                repair: random.r#gen(),
            },
            4 => Self::Pin { root, version },
            5 => Self::Default(["terraform", "tofu"][random.gen_range(0..2)]),
            6 => Self::UpgradeLocks,
            7 => Self::UpgradingInit(root),
            8 => Self::Mirror { root, version },
            9 => Self::Export(root),
            10 => Self::Upgrade,
            _ => Self::Setup,
        }
    }

    /// The directory and the command line.
    pub fn line(self) -> (&'static str, String) {
        let flag = |is_set: bool, flag: &'static str| if is_set { flag } else { "" };
        match self {
            Self::Install { force } => (
                "",
                format!("iacup install --recursive {}", flag(force, "--force")),
            ),
            Self::Uninstall(spec) => ("", format!("iacup uninstall {spec}")),
            // From outside, it knows the project only if a command there has recorded it.
            Self::Prune => ("../user", "iacup prune".to_owned()),
            Self::Verify { repair } => ("", format!("iacup verify {}", flag(repair, "--repair"))),
            Self::Pin { root, version } => (root, format!("iacup pin terraform@{version}")),
            Self::Default(tool) => ("", format!("iacup default {tool}@{}", VERSIONS[1])),
            Self::UpgradeLocks => ("", "iacup lock --recursive --upgrade".to_owned()),
            Self::Upgrade => ("", "iacup upgrade --recursive hashicorp/thing".to_owned()),
            Self::UpgradingInit(root) => (root, "terraform init -upgrade".to_owned()),
            Self::Mirror { root, version } => (
                root,
                format!("iacup mirror ../../mirror terraform@{version}"),
            ),
            Self::Export(name) => (
                "",
                format!(
                    "iacup export --recursive --platform {} --output {name}.tar",
                    host()
                ),
            ),
            Self::Setup => ("", "iacup setup".to_owned()),
        }
    }

    /// Whether it is right to fail with `stderr`, beside `other`.
    pub fn may_fail(self, other: Option<Self>, stderr: &str) -> bool {
        match (self, other) {
            (Self::Uninstall(_), _) => stderr.contains("is not installed"),
            (Self::Export(_), Some(Self::Uninstall(_))) => {
                stderr.contains("was uninstalled during the export")
            }
            _ => false,
        }
    }

    /// Fails unless its whole job is done, as far as `other` has not rightly undone it since.
    pub fn check_done(self, sandbox: &Sandbox, other: Option<Self>) -> Result<()> {
        let has = |part: &str| {
            sandbox
                .installed()
                .iter()
                .any(|package| package.contains(part))
        };
        let is_upgraded = |root: &str| {
            sandbox
                .read(format!("{root}/.terraform.lock.hcl"))
                .contains("\"2.0.0\"")
        };
        match (self, other) {
            (Self::Install { .. }, Some(Self::Uninstall(_))) => {}
            (Self::Install { .. }, _) => {
                let pins = ROOTS.map(|root| sandbox.read(format!("{root}/iacup.toml")));
                let is_pinned = |version: &&&str| pins.iter().any(|pin| pin.contains(**version));
                ensure!(
                    VERSIONS
                        .iter()
                        .filter(is_pinned)
                        .any(|version| has(version)),
                    "no pinned version is there"
                );
                ensure!(
                    has("hashicorp/thing") && has("module:"),
                    "a provider or a module is missing"
                );
            }
            (
                Self::Uninstall(spec),
                None | Some(Self::Prune | Self::Setup | Self::Default(_) | Self::Verify { .. }),
            ) => {
                ensure!(!has(&spec.replace('@', " ")), "it is still installed");
            }
            (Self::Uninstall(_) | Self::Verify { .. }, _) => {}
            (Self::Prune, _) => ensure!(
                !has(&format!("terraform {}", VERSIONS[3])),
                "the unused version is there"
            ),
            (Self::Pin { root, .. }, Some(Self::Pin { root: same, .. }))
                if root == same && other != Some(self) => {}
            (Self::Pin { root, version }, _) => {
                ensure!(
                    sandbox.read(format!("{root}/iacup.toml")).contains(version),
                    "the pin is lost"
                );
                ensure!(
                    sandbox.read("iacup.lock").contains(version),
                    "the pin's entry is lost"
                );
            }
            (Self::Default(tool), _) => drop(sandbox.iacup("default").ok().shows(tool)),
            (Self::UpgradeLocks | Self::Upgrade, _) => {
                ensure!(ROOTS.into_iter().all(is_upgraded), "an upgrade is lost")
            }
            (Self::UpgradingInit(root), _) => {
                ensure!(is_upgraded(root), "the upgrade is lost");
                let link = format!(
                    "{root}/.terraform/providers/registry.terraform.io/hashicorp/thing/2.0.0/{}",
                    host()
                );
                ensure!(
                    sandbox.path(link).exists(),
                    "the provider is not in the root"
                );
            }
            (Self::Mirror { version, .. }, _) => {
                ensure!(
                    sandbox
                        .read("../mirror/_iacup/manifest.json")
                        .contains(version),
                    "the manifest lacks it"
                );
            }
            (Self::Export(name), _) => {
                let mut archive =
                    tar::Archive::new(std::fs::File::open(sandbox.path(format!("{name}.tar")))?);
                let paths = archive
                    .entries_with_seek()?
                    .map(|entry| Ok(entry?.path()?.display().to_string()));
                let paths = paths.collect::<Result<Vec<_>>>()?.join("\n");
                let parts = [
                    "/LICENSE.txt",
                    "receipts/tools/terraform/",
                    "terraform-provider-thing",
                    "files/main.tf",
                ];
                ensure!(
                    parts.iter().all(|part| paths.contains(part)),
                    "the export has only:\n{paths}"
                );
            }
            (Self::Setup, _) => ensure!(sandbox.shim("kustomize").exists(), "a shim is missing"),
        }
        Ok(())
    }
}
