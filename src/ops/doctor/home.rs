//! The home: its shims, and whether it can take an install.

use std::fs;
use std::path::Path;

use iacup_shims::base::joined;
use iacup_shims::model::Tool;
use iacup_shims::settings::Settings;
use indicatif::HumanBytes;

use super::{Check, Finding};
use crate::plan::Inventory;
use crate::store::{IACUP, SHIM, program_in_place_of_shim};

/// A Terraform release, packed and unpacked, with little to spare.
const ROOM_NEEDED: u64 = 256 << 20;

pub fn examine(settings: &Settings, inventory: &Inventory) -> Vec<Finding> {
    let mut findings = shims(settings, inventory);
    // A home that is not there yet will be made in the nearest folder that is.
    let Some(folder) = settings
        .home
        .root()
        .ancestors()
        .find(|folder| folder.exists())
    else {
        return findings;
    };
    #[cfg(unix)]
    findings.extend(super::file_system::examine(&settings.home, folder));
    // A read-only image has no room, and needs none.
    #[cfg(unix)]
    if !super::file_system::is_writable(folder) {
        return findings;
    }
    // A file system without a size, such as some that run in user space, reports no room either.
    let has_size = fs2::total_space(folder).is_ok_and(|size| size > 0);
    if let Some(room) = fs2::available_space(folder)
        .ok()
        .filter(|room| has_size && *room < ROOM_NEEDED)
    {
        findings.push(Check::HomeFull.found(
            format!("the disk of {} has {} free, too little for an install", folder.display(), HumanBytes(room)),
            "free some space, with `iacup prune` for a start, or set IACUP_HOME to a folder on a larger disk",
        ));
    }
    findings
}

fn have_same_bytes(left: &Path, right: &Path) -> bool {
    let size = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.len());
    left == right || (size(left) == size(right) && fs::read(left).ok() == fs::read(right).ok())
}

fn shims(settings: &Settings, inventory: &Inventory) -> Vec<Finding> {
    let Some(shim) = settings.home.find_program(SHIM) else {
        let message = format!(
            "{} has no shims, so pins apply only to `iacup exec`",
            settings.home.bin().display()
        );
        return vec![Check::NotSetUp.found(message, "run `iacup setup`")];
    };
    let mut findings = Vec::new();
    let (mut stale, mut missing) = (Vec::new(), Vec::new());
    let tools = settings.config.tools();
    for tool in &tools {
        let is_due = Tool::ALWAYS_SHIMMED.contains(tool)
            || inventory
                .tools()
                .any(|used| used.tool == *tool && used.dependency.is_ok());
        if let Some(program) = program_in_place_of_shim(settings, tool) {
            let message = format!(
                "{} is not iacup's shim, so the pins of {tool} are ignored",
                program.display()
            );
            findings.extend(
                is_due.then(|| {
                    Check::StaleShim.found(message, "move it away, and run `iacup setup`")
                }),
            );
            continue;
        }
        match settings.home.find_program(tool.name()) {
            Some(path) if !have_same_bytes(&path, &shim) => stale.push(tool),
            None if is_due => missing.push(tool),
            _ => {}
        }
    }
    if !stale.is_empty() {
        let message = format!(
            "the shim of {} is not the same program as {}",
            joined(stale),
            shim.display()
        );
        findings.push(Check::StaleShim.found(message, "run `iacup setup`"));
    }
    if !missing.is_empty() {
        let message = format!(
            "there is no shim for {}, so its pins are ignored",
            joined(missing)
        );
        findings.push(Check::StaleShim.found(
            message,
            "run `iacup setup`, or `iacup install` where it is pinned",
        ));
    }
    if let Some(running) = &settings.executable
        && !settings
            .home
            .find_program(IACUP)
            .is_some_and(|placed| have_same_bytes(&placed, running))
    {
        let message = format!(
            "the shims belong to another build of iacup than {}",
            running.display()
        );
        findings.push(Check::StaleShim.found(
            message,
            "run `iacup setup` with the build that you want to keep",
        ));
    }
    for path in fs::read_dir(settings.home.bin())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        let tool = path
            .file_stem()
            .and_then(|name| name.to_str()?.parse::<Tool>().ok());
        if let Some(tool) =
            tool.filter(|tool| !tools.contains(tool) && have_same_bytes(&path, &shim))
        {
            findings.push(Check::StaleShim.found(
                format!(
                    "{} is the shim of a tool that is no longer defined",
                    path.display()
                ),
                format!("remove it, or define [tool.{tool}] in config.toml again"),
            ));
        }
    }
    findings
}
