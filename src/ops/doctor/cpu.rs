//! Programs that are built for another CPU, and settings that ask for such ones.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::shown;
use iacup_shims::model::{Arch, Header, Platform};
use iacup_shims::resolve::{Engine, is_shim, programs_on_path};
use iacup_shims::settings::Settings;
use walkdir::WalkDir;

use super::{Check, Finding};
use crate::plan::{Inventory, Root};
use crate::store::tools_in_use;

pub fn examine(settings: &Settings, inventory: &Inventory) -> Vec<Finding> {
    let mut findings = Vec::from_iter(emulation(settings.host));
    findings.extend(variables(settings));
    findings.extend(tools_on_path(settings));
    findings.extend(
        inventory
            .roots
            .iter()
            .flat_map(|root| providers(settings, root)),
    );
    findings
}

fn emulation(host: Platform) -> Option<Finding> {
    let own = Platform::new(host.os, std::env::consts::ARCH.parse().ok()?);
    if own != host {
        return Some(Check::Emulated.found(
            format!(
                "this iacup is built for {own}, and runs emulated or disguised on a {host} machine"
            ),
            format!("install iacup's {host} build, or start it without `setarch`"),
        ));
    }
    // An emulator answers `uname` itself, but Linux 6.1 and later name the real CPU here.
    let kernel: Arch = fs::read_to_string("/proc/sys/kernel/arch")
        .ok()?
        .trim()
        .parse()
        .ok()?;
    let is_native = kernel == own.arch || (kernel, own.arch) == (Arch::Amd64, Arch::X86);
    let real = Platform::new(host.os, kernel);
    let message =
        format!("iacup and every {own} tool that it installs run emulated on this {real} machine");
    let fix = format!("unless that is meant, use a {real} image and iacup's {real} build");
    (!is_native).then(|| Check::Emulated.found(message, fix).only_warning())
}

fn variables(settings: &Settings) -> Vec<Finding> {
    let examine = |name: &str| {
        let value = settings.env.get(name)?.to_string_lossy();
        let (is_native, is_ours) = (
            value.trim().parse() == Ok(settings.host.arch),
            name == "IACUP_ARCH",
        );
        let message = match is_native {
            true if is_ours => return None,
            true => format!(
                "{name} is left over; it does no harm on this machine, but will on another CPU"
            ),
            false => format!(
                "{name} is `{value}`, so builds for this {} machine are passed over",
                settings.host
            ),
        };
        let fix = format!(
            "unset {name}, in your shell's profile too; `iacup pin TOOL --arch CPU` serves one project"
        );
        Some(
            Check::ArchVariable
                .found(message, fix)
                .only_warning_if(is_native || is_ours),
        )
    };
    ["TFENV_ARCH", "TOFUENV_ARCH", "IACUP_ARCH"]
        .into_iter()
        .filter_map(examine)
        .collect()
}

fn foreign_header(path: &Path, platform: Platform) -> Option<Header> {
    Header::read(path)
        .ok()
        .filter(|header| header.is_foreign_to(platform))
}

fn tools_on_path(settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tool in tools_in_use(settings) {
        let programs = programs_on_path(&settings.env, tool.name());
        for path in programs
            .iter()
            .filter(|path| !is_shim(path, settings.executable.as_deref()))
        {
            findings.extend(foreign_header(path, settings.host).map(|header| {
                Check::ToolCpu.found(
                    format!(
                        "{} is {header}, and this machine is {}",
                        path.display(),
                        settings.host
                    ),
                    format!("remove it; `iacup default {tool}@VERSION` gives you a native one"),
                )
            }));
        }
    }
    findings
}

fn providers(settings: &Settings, root: &Root) -> Vec<Finding> {
    let Engine { tool, platform, .. } = root.engine_offline(settings);
    let mut findings = Vec::new();
    for top in ["providers", "plugins"].map(|name| root.data_dir.join(name)) {
        for path in provider_executables(&top) {
            // A checkout that is shared with a container has both machines' builds, side by side.
            let (folder, native) = (path.parent().unwrap_or(&top), platform.to_string());
            if !folder.ends_with(&native) && folder.with_file_name(&native).exists() {
                continue;
            }
            findings.extend(foreign_header(&path, platform).map(|header| {
                Check::ProviderCpu.found(
                    format!(
                        "{} is {header}, and {tool} here is {platform}",
                        shown(&path)
                    ),
                    format!(
                        "remove {}, and run `{tool} init` in {}",
                        shown(&top),
                        root.path.display()
                    ),
                )
            }));
        }
    }
    findings
}

/// Links are followed, as Terraform follows them.
fn provider_executables(folder: &Path) -> impl Iterator<Item = PathBuf> {
    /// Host, namespace, type, version, platform and the file.
    const DEPTH: usize = 6;
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .max_depth(DEPTH)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let is_provider = |name: &OsStr| name.as_encoded_bytes().starts_with(b"terraform-provider-");
    entries
        .filter(move |entry| entry.file_type().is_file() && is_provider(entry.file_name()))
        .map(|entry| entry.into_path())
}
