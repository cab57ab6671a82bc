//! cargo-fuzz over the targets in `tests/fuzz`.
//!
//! Its project is written under `target/`: a second package with binaries would confuse `cargo install --git`.

use std::fs;

use anyhow::{Result, ensure};

use crate::workspace;

const TARGETS: [&str; 7] = [
    "versions", "pins", "hcl", "modules", "replies", "archives", "sigstore",
];

pub fn run(chosen: &[String], seconds: u32) -> Result<()> {
    ensure!(
        chosen.iter().all(|name| TARGETS.contains(&name.as_str())),
        "the targets are {TARGETS:?}"
    );
    let (root, project) = (workspace::root(), workspace::target_dir().join("fuzz"));
    let installed = workspace::target_dir().join("real-tools/cargo-fuzz");
    if !installed.join("bin/cargo-fuzz").exists() {
        workspace::run(
            workspace::cargo()
                .args(["install", "--locked", "--debug", "cargo-fuzz", "--root"])
                .arg(&installed),
        )?;
    }
    let mut manifest = format!(
        "[package]\nname = \"iacup-fuzz\"\nedition = \"2024\"\n[package.metadata]\ncargo-fuzz = true\n[workspace]\n\
         [profile.release]\nopt-level = 1\n[dependencies]\nbase64 = \"0.22\"\nlibfuzzer-sys = \"0.4\"\ntempfile = \"3\"\n\
         iacup.path = {root:?}\niacup-shims.path = {:?}\n",
        root.join("shims")
    );
    let write = |name: &str, text: &str| match fs::read_to_string(project.join(name))
        .is_ok_and(|old| old == text)
    {
        true => Ok(()),
        false => fs::write(project.join(name), text),
    };
    for name in TARGETS {
        fs::create_dir_all(project.join("corpus").join(name))?;
        manifest += &format!("[[bin]]\nname = \"{name}\"\npath = \"{name}.rs\"\n");
        let module = format!(
            "#![no_main]\n#[path = {:?}]\npub mod targets;",
            root.join("tests/fuzz/targets.rs")
        );
        write(
            &format!("{name}.rs"),
            &format!(
                "{module}\nlibfuzzer_sys::fuzz_target!(|data: &[u8]| targets::{name}(data));\n"
            ),
        )?;
    }
    write("Cargo.toml", &manifest)?;
    if !project.join("Cargo.lock").exists() {
        fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;
    }
    for name in TARGETS
        .into_iter()
        .filter(|name| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
    {
        // The parsers are safe Rust, so there is nothing for a sanitizer to find, and without one stable Rust will do.
        let mut fuzz = workspace::cargo();
        fuzz.env(
            "PATH",
            std::env::join_paths([installed.join("bin")].into_iter().chain(
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()),
            ))?,
        );
        fuzz.env_remove("CARGO_TARGET_DIR")
            .args(["fuzz", "run", "--sanitizer", "none", "--fuzz-dir"])
            .arg(&project)
            .arg(name);
        fuzz.arg(project.join("corpus").join(name))
            .arg(root.join("tests/fuzz/inputs").join(name));
        workspace::run(fuzz.args([
            "--",
            &format!("-max_total_time={seconds}"),
            "-timeout=20",
            "-verbosity=0",
            "-print_final_stats=1",
        ]))?;
    }
    Ok(())
}
