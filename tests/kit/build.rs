//! Compiles the stand-in tool, which must be a real executable to pass iacup's header check.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=stand_in.rs");
    let variable = |name| env::var_os(name).expect("Cargo sets this for build scripts");
    let output = PathBuf::from(variable("OUT_DIR")).join("stand-in");
    // A check of another target links nothing and runs no test, so the build machine's program does for it too.
    let status = Command::new(variable("RUSTC"))
        .args([
            "stand_in.rs",
            "--edition=2024",
            "-Copt-level=s",
            "-Cpanic=abort",
            "-Cstrip=symbols",
            "-o",
        ])
        .arg(&output)
        .status()
        .expect("rustc starts");
    assert!(status.success(), "the stand-in tool did not compile");
}
