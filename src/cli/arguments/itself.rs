//! The arguments of the commands that install, update and remove iacup itself.

use clap::{Args, Subcommand};
use iacup_shims::model::Version;

use super::value::parse_value;

/// Put iacup and its shims in the home's bin/, and that on PATH
#[derive(Args)]
#[command(after_help = "\
Examples:
  iacup setup
  IACUP_HOME=/opt/iacup iacup setup --no-modify-path")]
pub struct Setup {
    /// Leave shell profiles and the registry alone
    #[arg(long)]
    pub no_modify_path: bool,
}

#[derive(Subcommand)]
pub enum SelfCommand {
    Update(Update),
    Uninstall(Uninstall),
}

/// Replace iacup and its shims with a signed release
#[derive(Args)]
#[command(after_help = "\
Examples:
  iacup self update
  iacup self update 0.1.0 --allow-downgrade")]
pub struct Update {
    /// The release to move to, if not the newest
    #[arg(value_name = "VERSION", value_parser = parse_value::<Version>)]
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
#[command(after_help = "\
Examples:
  iacup self uninstall
  iacup self uninstall --yes")]
pub struct Uninstall {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}
