//! Real programs from conda-forge and PyPI, kept under `target/`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use iacup_testkit::{Release, Vendor};

use crate::workspace;

pub const POWERSHELL: &str = "7.6.6";

/// The folder that holds `package` at `version`, fetched on first use.
pub fn package(package: &str, version: &str, with_dependencies: bool) -> Result<PathBuf> {
    let prefix = workspace::target_dir()
        .join("real-tools")
        .join(format!("{package}-{version}"));
    let done = prefix.join(".complete");
    let _lock = workspace::lock("real-tools")?;
    if !done.exists() {
        eprintln!("fetching {package} {version} from conda-forge");
        let _ = fs::remove_dir_all(&prefix);
        let mut command = Command::new("micromamba");
        command
            .args([
                "create",
                "--yes",
                "--quiet",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&prefix);
        command
            .args((!with_dependencies).then_some("--no-deps"))
            .arg(format!("{package}={version}"))
            .stdout(Stdio::null());
        workspace::run(&mut command).with_context(|| {
            format!("{package} {version} comes from conda-forge, through micromamba")
        })?;
        fs::write(done, "")?;
    }
    Ok(prefix)
}

/// The `bin/` of a Python environment that has `requirement` from PyPI, made on first use.
pub fn python_with(name: &str, requirement: &str) -> Result<PathBuf> {
    let environment = workspace::target_dir().join("real-tools").join(name);
    let (done, bin) = (environment.join(".complete"), environment.join("bin"));
    if !done.exists() {
        workspace::run(
            Command::new("python3")
                .args(["-m", "venv"])
                .arg(&environment),
        )?;
        workspace::run(Command::new(bin.join("pip")).args([
            "install",
            "--quiet",
            "--disable-pip-version-check",
            requirement,
        ]))?;
        fs::write(done, "")?;
    }
    Ok(bin)
}

pub fn executable(tool: &str, version: &str) -> Result<PathBuf> {
    let name = match tool {
        "helm" => "kubernetes-helm",
        "kubectl" => "kubernetes-client",
        "sops" => "go-sops",
        "terraform-docs" => "go-terraform-docs",
        "tofu" => "opentofu",
        _ => tool,
    };
    Ok(package(name, version, false)?.join("bin").join(tool))
}

pub fn publish(vendor: &Vendor, tool: &str, version: &str) -> Result<Release> {
    Ok(vendor.publish_real(tool, version, &fs::read(executable(tool, version)?)?))
}

pub fn provider(name: &str, version: &str) -> Result<PathBuf> {
    let (package_name, platform) = (
        format!("terraform-provider-{name}"),
        iacup_testkit::executables::host(),
    );
    let inside = format!(
        "plugins/registry.terraform.io/hashicorp/{name}/{version}/{platform}/{package_name}_v{version}"
    );
    Ok(package(&package_name, version, false)?.join(inside))
}
