//! The arguments of `iacup self`.

use clap::{Args, Subcommand};
use iacup_shims::model::Version;

#[derive(Subcommand)]
pub enum Own {
    Update(Update),
    Uninstall(Uninstall),
}

/// Replace iacup and its shims with a signed release
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup self update\n  iacup self update 0.1.0 --allow-downgrade"
)]
pub struct Update {
    /// The release to move to, if not the newest
    #[arg(value_name = "VERSION", value_parser = super::value::<Version>)]
    pub release: Option<Version>,
    /// Accept a release older than this one
    #[arg(long)]
    pub allow_downgrade: bool,
    /// Only say whether there is an update
    #[arg(long)]
    pub check: bool,
}

/// Remove iacup, its shims, all that it installed and its PATH entry; config.toml stays
#[derive(Args)]
#[command(after_help = "Examples:\n  iacup self uninstall\n  iacup self uninstall --yes")]
pub struct Uninstall {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}
