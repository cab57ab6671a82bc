//! The release: static programs for eight platforms, built on one Linux machine, checked, packed and signed.

mod compile;
mod inspect;
mod normalise;
pub mod pack;
pub mod signing;
mod smoke;
mod toolchain;

use std::fs;

use anyhow::Result;
pub use compile::{build_platform, build_program, build_updatable, built};
use iacup_shims::model::{Platform, Version};
use signing::{ReleaseOrigin, Signer};
pub use smoke::Machine;

use crate::workspace;

#[derive(clap::Args)]
pub struct Arguments {
    /// Cover only this platform, such as linux_arm64; may be repeated
    #[arg(long = "platform", value_name = "PLATFORM")]
    platforms: Vec<Platform>,
    /// Then unpack and try each archive that can run on this machine
    #[arg(long)]
    smoke: bool,
    /// Build nothing, and run clippy for the platforms instead
    #[arg(long, conflicts_with = "smoke")]
    clippy: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut platforms = Platform::ALL.to_vec();
    platforms.retain(|platform| {
        arguments.platforms.is_empty() || arguments.platforms.contains(platform)
    });
    let mut by_system = platforms.chunk_by(|left, right| left.os == right.os);
    if arguments.clippy {
        return by_system.try_for_each(compile::clippy);
    }
    // Before the long build, as it may fail or ask for a password.
    let origin = ReleaseOrigin::from_environment()?;
    let signer = Signer::from_environment(origin.as_ref())?;
    let (version, documents) = (Version::of_iacup(), pack::documents()?);
    by_system.try_for_each(compile::build_together)?;
    let mut archives = Vec::new();
    for &platform in &platforms {
        let executable = inspect::programs(&compile::built(platform), platform)?;
        archives.push(pack::archive(&version, platform, &executable, &documents)?);
    }
    let folder = workspace::target_dir().join("dist");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let scripts = pack::install_scripts(origin.as_ref())?;
    for file in signer.release(&version, [archives, scripts].concat())? {
        fs::write(folder.join(&file.name), file.contents)?;
        println!("wrote {}", folder.join(file.name).display());
    }
    if arguments.smoke {
        smoke::run(&folder, &platforms)
    } else {
        Ok(())
    }
}
