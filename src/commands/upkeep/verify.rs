//! `iacup verify`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use iacup_shims::error::is_absent;
use iacup_shims::home::{Installed, Package, Product, Receipt};
use iacup_shims::pins::Origin;
use iacup_shims::provider::default_registry;
use iacup_shims::text::joined;
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};
use serde_json::json;

use super::holdings;
use crate::cli::upkeep::Verify;
use crate::commands::list::describe;
use crate::commands::{Failures, counted, summaries};
use crate::manager::Manager;
use crate::providers::lock_file::Hashes;
use crate::providers::{Cover, Want};
use crate::terminal::{Table, print, print_json};
use crate::verify::{Artifact, Expected, hashing};
use crate::{concurrent, files};

pub fn run(manager: &Manager, arguments: &Verify, json: bool) -> Result<Failures> {
    let builds: Vec<Installed> = manager.context.home.layers().flat_map(holdings::in_layer).collect();
    let (mut reports, mut failures) = (Vec::new(), Failures::new());
    let mut table = Table::new(&["NAME", "VERSION", "PLATFORM", "STATE", "FOUND"]);
    let mut damaged = 0;
    for (build, damage) in builds.iter().zip(concurrent::map(&builds, damage_of)) {
        let state = match damage.as_ref().map(|_| arguments.repair.then(|| repair(manager, build))) {
            None => "intact",
            Some(Some(Ok(()))) => "repaired",
            Some(outcome) => {
                let cannot_repair = |error: Error| error.within(format!("cannot repair {}", build.package));
                failures.extend(outcome.and_then(Result::err).map(cannot_repair));
                damaged += 1;
                "damaged"
            }
        };
        if let Some(damage) = &damage {
            let Package { product, version, platform } = &build.package;
            table.row([product.to_string(), version.to_string(), platform.to_string(), state.into(), damage.clone()]);
        }
        let mut report = describe(build);
        (report["state"], report["damage"]) = (state.into(), damage.into());
        reports.push(report);
    }
    if damaged > 0 && !arguments.repair {
        let error = Error::new(format!("found {}", counted(damaged, "damaged package")));
        failures.push(error.help("`iacup verify --repair` installs again what differs"));
    }
    if json {
        print_json(&json!({ "packages": reports, "errors": summaries(&failures) }))?;
    } else if table.is_empty() {
        print(format!("checked {}: all intact\n", counted(builds.len(), "package")))?;
    } else {
        print(table.render())?;
    }
    Ok(failures)
}

/// How a package differs from its receipt, if it does.
fn damage_of(build: &Installed) -> Option<String> {
    let receipt = match build.receipt() {
        Ok(receipt) => receipt,
        Err(_) if !holdings::has_receipt(build) => return Some("it has no receipt".to_owned()),
        Err(error) => return Some(format!("its receipt cannot be read: {}", error.message())),
    };
    compare(build, &receipt).unwrap_or_else(|cause| match is_absent(&cause) {
        true => Some("its files are gone".to_owned()),
        false => Some(format!("its files cannot be read: {cause}")),
    })
}

fn compare(build: &Installed, receipt: &Receipt) -> io::Result<Option<String>> {
    let (folder, mut hashes) = (build.folder(), BTreeMap::new());
    for (path, metadata) in holdings::files_below(&folder)? {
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
    let runs = match &build.package.product {
        Product::Tool(_) => may_run(&build.path()),
        Product::Provider(_) => {
            hashes.keys().any(|name| name.starts_with("terraform-provider-") && may_run(&folder.join(name)))
        }
    };
    Ok((!runs).then(|| "its executable has lost the permission to run".to_owned()))
}

fn repair(manager: &Manager, build: &Installed) -> Result<()> {
    let package = &build.package;
    if build.layer != manager.context.home.root() {
        return Err(Error::new(format!("it is in the read-only home {}", build.layer.display()))
            .help("unset IACUP_WRITABLE_HOME to change that home, or build it again"));
    }
    let lock = manager.store.lock_package(package)?;
    // Another process may have been in the middle of installing or removing it.
    if damage_of(build).is_none() || !(build.folder().exists() || holdings::has_receipt(build)) {
        return Ok(());
    }
    let receipt = build.receipt().ok();
    let mut artifact = artifact_of(manager, package, receipt.as_ref())?;
    if let Some(receipt) = &receipt {
        check_same_archive(&artifact, receipt)?;
        if artifact.published.is_empty() {
            artifact.published.clone_from(&receipt.published);
        }
    }
    let fresh = manager.install_artifact(&artifact, &lock, true)?.receipt()?;
    if receipt.is_none_or(|receipt| receipt.tree != fresh.tree) {
        manager.terminal.warn(format!("{package} had no sound receipt; it is now what the source publishes today"));
    }
    Ok(())
}

/// What the source offers for `package`. Where the source has no hash of its own, the receipt's stands in.
fn artifact_of(manager: &Manager, package: &Package, receipt: Option<&Receipt>) -> Result<Artifact> {
    match &package.product {
        Product::Tool(tool) => {
            let release = manager.release(tool, &package.version)?;
            release.artifact(package.platform, receipt.map(|receipt| receipt.sha256))?.ok_or_else(|| {
                Error::new("the source has no checksum for this build")
                    .help("`iacup prune` removes it if no project needs it; otherwise check the source")
            })
        }
        Product::Provider(address) => {
            let mut hashes = Hashes::default();
            hashes.0.extend(receipt.iter().flat_map(|old| [old.tree.to_string(), format!("zh:{}", old.sha256)]));
            let mut want = Want::new(address.clone(), Default::default(), Origin::CommandLine);
            want.cover = Cover::Terraform(PathBuf::new(), hashes);
            let engine = if address.host() == default_registry(&Tool::TOFU) { Tool::TOFU } else { Tool::TERRAFORM };
            let mut artifact = manager.provider_artifact(&want, package, &engine)?;
            // A network mirror's hashes are of today's files, which need not be the receipt's.
            if let (Expected::AnyOf(accepted), Some(_)) = (&mut artifact.expected, receipt) {
                *accepted = want.hashes(package).0;
            }
            Ok(artifact)
        }
    }
}

fn check_same_archive(artifact: &Artifact, receipt: &Receipt) -> Result<()> {
    let Package { product, version, platform } = &artifact.package;
    match artifact.expected {
        Expected::Archive(published) if published != receipt.sha256 => {
            Err(Error::new("the source now has other bytes than those that were installed")
                .note(format!("receipt: {}", receipt.sha256))
                .note(format!("source: {published}"))
                .help("nothing was changed. Confirm that the vendor has republished it, then accept the new bytes:")
                .help(format!("iacup install --force --platform {platform} {product}@{version}")))
        }
        _ => Ok(()),
    }
}
