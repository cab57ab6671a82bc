//! Programs that are built for another CPU, and settings that ask for such ones.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::shown;
use iacup_shims::model::{Arch, Header, Platform};
use iacup_shims::resolve::{Engine, is_shim, programs_on_path};
use iacup_shims::settings::Settings;
use walkdir::{DirEntry, WalkDir};

use super::finding::{Check, Finding};
use crate::plan::{Inventory, Root};
use crate::store::tools_in_use;

const IACUP_ARCH: &str = "IACUP_ARCH";

pub fn examine(settings: &Settings, inventory: &Inventory) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(finding) = emulation(settings.host) {
        findings.push(finding);
    }
    for name in ["TFENV_ARCH", "TOFUENV_ARCH", IACUP_ARCH] {
        if let Some(finding) = arch_variable(settings, name) {
            findings.push(finding);
        }
    }
    findings.extend(foreign_tools_on_path(settings));
    for root in &inventory.roots {
        findings.extend(foreign_providers(settings, root));
    }
    findings
}

/// Finds that iacup itself is built for another CPU than the machine has.
fn emulation(host: Platform) -> Option<Finding> {
    let build = Platform::new(host.os, std::env::consts::ARCH.parse().ok()?);
    if build != host {
        let message = format!(
            "this iacup is built for {build}, and runs emulated or disguised on a {host} machine"
        );
        let fix = format!("install iacup's {host} build, or start it without `setarch`");
        return Some(Check::Emulated.problem(message, fix));
    }

    let real_arch = arch_of_kernel()?;
    let is_x86_on_amd64 = build.arch == Arch::X86 && real_arch == Arch::Amd64;
    if real_arch == build.arch || is_x86_on_amd64 {
        return None;
    }
    let real = Platform::new(host.os, real_arch);
    let message = format!(
        "iacup and every {build} tool that it installs run emulated on this {real} machine"
    );
    let fix = format!("unless that is meant, use a {real} image and iacup's {real} build");
    Some(Check::Emulated.warning(message, fix))
}

/// An emulator answers `uname` itself, but Linux 6.1 and later name the real CPU in /proc.
fn arch_of_kernel() -> Option<Arch> {
    let name = fs::read_to_string("/proc/sys/kernel/arch").ok()?;
    name.trim().parse().ok()
}

/// Finds that the variable `name` fixes the CPU that builds are chosen for.
fn arch_variable(settings: &Settings, name: &str) -> Option<Finding> {
    let host = settings.host;
    let value = settings.env.get(name)?.to_string_lossy();
    let fix = format!(
        "unset {name}, in your shell's profile too; `iacup pin TOOL --arch CPU` serves one project"
    );

    let is_native = value.trim().parse() == Ok(host.arch);
    if is_native {
        if name == IACUP_ARCH {
            return None;
        }
        let message = format!(
            "{name} is left over; it does no harm on this machine, but will on another CPU"
        );
        return Some(Check::ArchVariable.warning(message, fix));
    }

    let message = format!("{name} is `{value}`, so builds for this {host} machine are passed over");
    if name == IACUP_ARCH {
        Some(Check::ArchVariable.warning(message, fix))
    } else {
        Some(Check::ArchVariable.problem(message, fix))
    }
}

/// The header of the program at `path`, if that program is not built for `platform`.
fn foreign_header(path: &Path, platform: Platform) -> Option<Header> {
    Header::read(path)
        .ok()
        .filter(|header| header.is_foreign_to(platform))
}

fn foreign_tools_on_path(settings: &Settings) -> Vec<Finding> {
    let host = settings.host;
    let mut findings = Vec::new();
    for tool in tools_in_use(settings) {
        for path in programs_on_path(&settings.env, tool.name()) {
            if !is_shim(&path, settings.executable.as_deref())
                && let Some(header) = foreign_header(&path, host)
            {
                findings.push(Check::ToolCpu.problem(
                    format!("{} is {header}, and this machine is {host}", path.display()),
                    format!("remove it; `iacup default {tool}@VERSION` gives you a native one"),
                ));
            }
        }
    }
    findings
}

/// Finds the providers that `init` has left in `root`, and that do not match its engine's build.
fn foreign_providers(settings: &Settings, root: &Root) -> Vec<Finding> {
    let Engine { tool, platform, .. } = root.engine_offline(settings);
    let mut findings = Vec::new();
    for name in ["providers", "plugins"] {
        let top = root.data_dir.join(name);
        for path in provider_executables(&top) {
            if is_beside_build_for(platform, path.parent().unwrap_or(&top)) {
                continue;
            }
            let Some(header) = foreign_header(&path, platform) else {
                continue;
            };

            let provider = shown(&path);
            let message = format!("{provider} is {header}, and {tool} here is {platform}");
            let fix = format!(
                "remove {}, and run `{tool} init` in {}",
                shown(&top),
                root.path.display()
            );
            findings.push(Check::ProviderCpu.problem(message, fix));
        }
    }
    findings
}

/// A checkout that is shared with a container has both machines' builds, side by side.
fn is_beside_build_for(platform: Platform, folder: &Path) -> bool {
    let name = platform.to_string();
    !folder.ends_with(&name) && folder.with_file_name(&name).exists()
}

/// The providers' executables below `folder`. Links are followed, as Terraform follows them.
fn provider_executables(folder: &Path) -> impl Iterator<Item = PathBuf> {
    /// A level each for the host, namespace, type, version, platform and file.
    const DEPTH: usize = 6;
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .max_depth(DEPTH)
        .sort_by_file_name();
    entries
        .into_iter()
        .flatten()
        .filter(is_provider_executable)
        .map(DirEntry::into_path)
}

fn is_provider_executable(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.file_type().is_file() && name.starts_with(b"terraform-provider-")
}
