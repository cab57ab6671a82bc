//! Tells a release build of `iacup` where the shim that it carries is. `cargo xtask dist` builds the shims first.

use std::env;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(carries_shim)");
    println!("cargo::rerun-if-env-changed=IACUP_FRAMED_SHIMS");
    if let (Ok(folder), Ok(target)) = (env::var("IACUP_FRAMED_SHIMS"), env::var("TARGET")) {
        println!("cargo::rustc-cfg=carries_shim");
        println!("cargo::rustc-env=IACUP_FRAMED_SHIM={folder}/{target}");
    }
}
