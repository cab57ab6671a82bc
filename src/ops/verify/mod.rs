//! `iacup verify`.

mod modules;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use iacup_shims::base::{Error, Result, counted, is_absent, joined};
use iacup_shims::model::{Hashes, Installed, Origin, Package, Receipt, Request};
use iacup_shims::resolve::Dependency;
use serde::Serialize;

use super::{Completed, InstalledPackage, Services, list};
use crate::sources::Sources;
use crate::store::{Artifact, Expected, contents, install_artifact, lock_stored_module};
use crate::sys::{concurrent, files};
use crate::trust::hashing;

#[derive(Default, Serialize)]
pub struct Report {
    pub packages: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub installed: InstalledPackage,
    pub state: State,
    pub damage: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Intact,
    Repaired,
    Damaged,
}

pub fn run(services: &Services, should_repair: bool) -> Completed<Report> {
    let builds: Vec<Installed> = services
        .settings
        .home
        .layers()
        .flat_map(contents::in_layer)
        .collect();
    let (mut report, mut errors) = (Report::default(), Vec::new());
    let mut add = |describe: &dyn Fn() -> InstalledPackage,
                   name: String,
                   damage: Option<String>,
                   repair: &dyn Fn() -> Result<()>| {
        let state = match damage.as_ref().map(|_| should_repair.then(repair)) {
            None => State::Intact,
            Some(Some(Ok(()))) => State::Repaired,
            Some(outcome) => {
                errors.extend(
                    outcome
                        .and_then(Result::err)
                        .map(|error| error.at(format!("cannot repair {name}"))),
                );
                State::Damaged
            }
        };
        report.packages.push(Row {
            installed: describe(),
            state,
            damage,
        });
    };
    // What looks damaged may be in the middle of being installed or removed, so it is looked at again under its file
    // lock. A home that cannot be written has no lock to take, and no such command either.
    for (build, mut damage) in builds.iter().zip(concurrent::map(&builds, damage_of)) {
        if damage.is_some() {
            let _lock = services.store.lock_package(&build.package);
            if !build.folder().exists() && !build.receipt_file().exists() {
                continue;
            }
            damage = damage_of(build);
        }
        add(
            &|| InstalledPackage::of(build),
            build.package.to_string(),
            damage,
            &|| repair(services, build),
        );
    }
    let stored = list::matching_modules(&services.settings.home, None);
    for (module, mut damage) in stored
        .iter()
        .zip(concurrent::map(&stored, modules::damage_of))
    {
        if damage.is_some() {
            let _lock = lock_stored_module(&services.store, module);
            damage = modules::damage_of(module);
            if !module.folder.exists() {
                continue;
            }
        }
        let describe = || InstalledPackage::of_module(module);
        add(&describe, describe().package.name, damage, &|| {
            modules::repair(services, module)
        });
    }
    let damaged = report
        .packages
        .iter()
        .filter(|row| row.state == State::Damaged)
        .count();
    if damaged > 0 && !should_repair {
        let error = Error::new(format!("found {}", counted(damaged, "damaged package")));
        errors.push(error.help("`iacup verify --repair` installs again what differs"));
    }
    Completed {
        report,
        errors,
        gaps: Vec::new(),
    }
}

/// How a package differs from its receipt, if it does.
fn damage_of(build: &Installed) -> Option<String> {
    let receipt = match build.receipt() {
        Ok(receipt) => receipt,
        Err(_) if !build.receipt_file().exists() => return Some("it has no receipt".to_owned()),
        Err(error) => return Some(format!("its receipt cannot be read: {}", error.message())),
    };
    compare(build, &receipt).unwrap_or_else(|cause| match is_absent(&cause) {
        true => Some("its files are gone".to_owned()),
        false => Some(format!("its files cannot be read: {cause}")),
    })
}

fn compare(build: &Installed, receipt: &Receipt) -> io::Result<Option<String>> {
    let (folder, mut hashes) = (build.folder(), BTreeMap::new());
    for (path, metadata) in contents::files_below(&folder)? {
        let name = files::slashed(path.strip_prefix(&folder).unwrap_or(&path));
        // No package holds a link, and reading a named pipe would wait forever.
        if !metadata.is_file() {
            return Ok(Some(format!("{name} is not a regular file")));
        }
        hashes.insert(name, hashing::of_file(&path)?);
    }
    if hashing::of_tree(&hashes) != receipt.tree {
        return Ok(Some(format!(
            "a file was changed, added or removed; it now has: {}",
            joined(hashes.keys().take(8))
        )));
    }
    let may_run = |path: &Path| files::mode_of(path).is_some_and(|mode| mode & 0o111 != 0);
    let runs = match build.package.name.as_provider() {
        Some(_) => hashes
            .keys()
            .any(|name| name.starts_with("terraform-provider-") && may_run(&folder.join(name))),
        None => may_run(&build.path()),
    };
    Ok((!runs).then(|| "its executable has lost the permission to run".to_owned()))
}

fn repair(services: &Services, build: &Installed) -> Result<()> {
    let package = &build.package;
    if build.layer != services.settings.home.root() {
        return Err(Error::new(format!(
            "it is in the read-only home {}",
            build.layer.display()
        ))
        .help("unset IACUP_WRITABLE_HOME to change that home, or build it again"));
    }
    let lock = services.store.lock_package(package)?;
    // Another process may have been in the middle of installing or removing it.
    if damage_of(build).is_none() || !(build.folder().exists() || build.receipt_file().exists()) {
        return Ok(());
    }
    let receipt = build.receipt().ok();
    let mut artifact = artifact_of(&services.sources, package, receipt.as_ref())?;
    if let Some(receipt) = &receipt {
        check_same_archive(&artifact, receipt)?;
        if artifact.published.is_empty() {
            artifact.published.clone_from(&receipt.published);
        }
    }
    let fresh =
        install_artifact(&services.store, &services.network, &artifact, &lock, true)?.receipt()?;
    if receipt.is_none_or(|receipt| receipt.tree != fresh.tree) {
        services.terminal.warn(format!(
            "{package} had no sound receipt; it is now what the source publishes today"
        ));
    }
    Ok(())
}

/// What the source offers for `package`. Where the source has no hash of its own, the receipt's stands in.
fn artifact_of(
    sources: &Sources,
    package: &Package,
    receipt: Option<&Receipt>,
) -> Result<Artifact> {
    let Package {
        name,
        version,
        platform,
    } = package;
    let mut trusted = Hashes::of_archives(receipt.map(|receipt| receipt.sha256));
    trusted
        .0
        .extend(receipt.map(|receipt| receipt.tree.to_string()));
    let dependency = Dependency::new(
        name.clone(),
        Request::Exact(version.clone()),
        Origin::CommandLine,
        &sources.settings.config.policy,
    );
    sources
        .artifact(&dependency, package, &trusted)?
        .ok_or_else(|| match dependency.is_provider() {
            true => sources.of(name).no_build(&dependency, version, *platform),
            false => Error::new("the source has no checksum for this build").help(
                "`iacup prune` removes it if no project needs it; otherwise check the source",
            ),
        })
}

fn check_same_archive(artifact: &Artifact, receipt: &Receipt) -> Result<()> {
    let Package {
        name,
        version,
        platform,
    } = &artifact.package;
    match artifact.expected {
        Expected::Archive(published) if published != receipt.sha256 => {
            Err(Error::new("the source now has other bytes than those that were installed")
                .note(format!("receipt: {}", receipt.sha256))
                .note(format!("source: {published}"))
                .help("nothing was changed. Confirm that the vendor has republished it, then accept the new bytes:")
                .help(format!("iacup install --force --platform {platform} {name}@{version}")))
        }
        _ => Ok(()),
    }
}
