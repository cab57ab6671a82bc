//! The pinned cross toolchain: this Rust with its library's source, and Zig as C compiler and linker.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use iacup_shims::model::{Arch, Os, Platform};

use crate::{real_tools, workspace};

/// The standard library is built from source, which only the compiler of the same version accepts.
const RUST: &str = "1.95.0";
const ZIG: &str = "0.17.1";
const ZIGBUILD: &str = "0.24.1";
pub const OLDEST_MACOS: u32 = 11;
const FRAMED_SHIMS: &str = "framed-shims";

fn triple(platform: Platform) -> String {
    let cpu = match platform.arch {
        Arch::Amd64 => "x86_64",
        Arch::Arm64 => "aarch64",
        Arch::X86 => "i686",
    };
    let system = match (platform.os, platform.arch) {
        (Os::Linux, _) => "unknown-linux-musl",
        (Os::Darwin, _) => "apple-darwin",
        (Os::Windows, Arch::Amd64) => "pc-windows-gnu",
        (Os::Windows, _) => "pc-windows-gnullvm",
    };
    format!("{cpu}-{system}")
}

pub struct Toolchain {
    /// Holds the tools, their caches and all that they build.
    pub folder: PathBuf,
    tools: PathBuf,
}

fn rustc_prints(argument: &str) -> Result<String> {
    let output = Command::new("rustc")
        .arg(argument)
        .output()
        .context("cannot start rustc")?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

impl Toolchain {
    /// Installs it on first use.
    pub fn ready() -> Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "releases are built on Linux; elsewhere use `cargo build --release`"
        );
        let chosen = std::env::var_os("IACUP_CROSS_DIR").filter(|folder| !folder.is_empty());
        let folder = std::path::absolute(
            chosen.map_or_else(|| workspace::target_dir().join("cross"), PathBuf::from),
        )?;
        let tools = folder.join(format!("rust-{RUST}-zig-{ZIG}-zigbuild-{ZIGBUILD}"));
        if !tools.join(".complete").exists() {
            install(&tools).with_context(|| {
                format!("cannot set up the cross toolchain in {}", tools.display())
            })?;
            fs::write(tools.join(".complete"), "")?;
        }
        Ok(Self { folder, tools })
    }

    fn target_dir(&self) -> PathBuf {
        self.folder.join("target")
    }

    pub fn output(&self, platform: Platform) -> PathBuf {
        self.target_dir().join(triple(platform)).join("release")
    }

    /// Where the build of `iacup` looks for the shim to carry.
    pub fn framed_shim(&self, platform: Platform) -> PathBuf {
        self.folder.join(FRAMED_SHIMS).join(triple(platform))
    }

    /// `cargo <verb> --release` for `platforms`, which share one system and so one set of flags.
    pub fn cargo(&self, verb: &str, platforms: &[Platform]) -> Result<Command> {
        let os = platforms
            .first()
            .context("there is no platform to build for")?
            .os;
        let (rust, python) = (self.tools.join("rust"), self.tools.join("python"));
        let mut command = Command::new(python.join("bin/cargo-zigbuild"));
        command.args([verb, "--release", "--quiet"]);
        command.args(
            platforms
                .iter()
                .map(|&platform| format!("--target={}", triple(platform))),
        );
        // Without its default features std has no backtraces, which a stripped program could not print anyway.
        // Its usual sorting code is several kilobytes for each type, and iacup sorts only short lists.
        command
            .args([
                "-Zbuild-std=std,panic_abort",
                "-Zbuild-std-features=optimize_for_size",
            ])
            .current_dir(workspace::root());
        // Cargo spells the library's paths from here, and would build it again for a program that has another root.
        command
            .arg("-Z")
            .arg([OsStr::new("root-dir"), workspace::root().as_os_str()].join(OsStr::new("=")));
        for (name, _) in std::env::vars_os() {
            let changes_the_build = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_PROFILE_", "CFLAGS"];
            if changes_the_build
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let first = [rust.join("bin"), python.join("bin"), python.join("ziglang")];
        command
            .env(
                "PATH",
                std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)))?,
            )
            .env("CARGO", rust.join("bin/cargo"))
            .env("RUSTC", rust.join("bin/rustc"))
            // The tool that strips macOS programs does not find its own library otherwise.
            .env("LD_LIBRARY_PATH", rust.join("lib"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", self.flags(os)?)
            .env("IACUP_FRAMED_SHIMS", self.folder.join(FRAMED_SHIMS))
            .env("CARGO_TARGET_DIR", self.target_dir())
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_ZIGBUILD_CACHE_DIR", self.folder.join("wrappers"))
            .env("CARGO_ZIGBUILD_ZIG_PATH", python.join("ziglang/zig"))
            .envs(
                ["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"]
                    .map(|name| (name, self.folder.join("zig-cache"))),
            );
        if os == Os::Darwin {
            command.env("MACOSX_DEPLOYMENT_TARGET", format!("{OLDEST_MACOS}.0"));
        }
        Ok(command)
    }

    /// Makes a DLL for windows_amd64 that has no code, only the `exports` of a module-definition file.
    pub fn link_forwarding_library(&self, exports: &str, library: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        fs::write(scratch.path().join("exports.def"), exports)?;
        fs::write(scratch.path().join("empty.c"), "")?;
        let run = |program: &str, arguments: &str| {
            let mut command = Command::new(self.tools.join(program));
            command.env("ZIG_GLOBAL_CACHE_DIR", self.folder.join("zig-cache"));
            command.env("LD_LIBRARY_PATH", self.tools.join("rust/lib"));
            workspace::run(command.args(arguments.split(' ')).current_dir(&scratch))
        };
        run(
            "python/ziglang/zig",
            "cc -target x86_64-windows-gnu -c empty.c -o empty.obj",
        )?;
        let linker = format!(
            "rust/lib/rustlib/{}/bin/rust-lld",
            rustc_prints("--print=host-tuple")?
        );
        run(
            &linker,
            "-flavor link -dll -noentry -def:exports.def empty.obj -out:library.dll",
        )?;
        Ok(fs::copy(scratch.path().join("library.dll"), library).map(drop)?)
    }

    /// No path of the building machine may reach the programs, or two builds would differ.
    fn flags(&self, os: Os) -> Result<OsString> {
        let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home
            .or_else(|| Some(std::env::home_dir()?.join(".cargo")))
            .context("set CARGO_HOME")?;
        let remap = |from: &Path, to| {
            [OsStr::new("--remap-path-prefix"), from.as_os_str(), to].join(OsStr::new("="))
        };
        let mut flags = vec![
            remap(&cargo_home, OsStr::new("/cargo")),
            remap(&self.folder, OsStr::new("/cross")),
        ];
        flags.extend(
            self.folder
                .strip_prefix(workspace::root())
                .map(|inside| remap(inside, OsStr::new("/cross"))),
        );
        if os == Os::Linux {
            // Zig brings musl's start files.
            flags.push("-Clink-self-contained=no".into());
            // Nothing unwinds, and the tables would take 0.6 MB of the size limit.
            flags.push("-Cforce-unwind-tables=no".into());
        }
        Ok(flags.join(OsStr::new("\x1f")))
    }
}

/// The user's own Rust is copied, not added to.
fn install(tools: &Path) -> Result<()> {
    let found = rustc_prints("--version")?;
    ensure!(
        found.starts_with(&format!("rustc {RUST} ")),
        "releases are built with Rust {RUST}, and this is {found}; try `cargo +{RUST} xtask dist`"
    );
    eprintln!(
        "setting up Rust {RUST} and Zig {ZIG} in {}",
        tools.display()
    );
    if tools.exists() {
        fs::remove_dir_all(tools)?;
    }
    let (sysroot, rust) = (
        PathBuf::from(rustc_prints("--print=sysroot")?),
        tools.join("rust"),
    );
    fs::create_dir_all(&rust)?;
    workspace::run(
        Command::new("cp")
            .arg("-a")
            .args([sysroot.join("bin"), sysroot.join("lib")])
            .arg(&rust),
    )?;
    if !rust.join("lib/rustlib/src/rust/library").exists() {
        let source = real_tools::package("rust-src", RUST, false)?.join("lib/rustlib/src");
        workspace::run(
            Command::new("cp")
                .arg("-aL")
                .arg(source)
                .arg(rust.join("lib/rustlib")),
        )?;
    }
    workspace::run(
        Command::new("python3")
            .args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-deps",
                "--target",
            ])
            .arg(tools.join("python"))
            .args([
                format!("ziglang=={ZIG}"),
                format!("cargo-zigbuild=={ZIGBUILD}"),
            ]),
    )
}
