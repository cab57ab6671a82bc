//! The commands that take a whole repository's versions over, and move them.

use clap::{Args, ValueEnum};

/// Pin the versions that this repository already states, and lock it in full
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup init --dry-run\n  iacup init --platform linux_amd64 --platform darwin_arm64"
)]
pub struct Init {
    /// A platform of the team's; may be repeated
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    pub platforms: Vec<String>,
    /// Change nothing, and print a diff
    #[arg(long)]
    pub dry_run: bool,
}

/// Move the SPECs, or everything, wherever they are pinned and locked
#[derive(Args)]
#[command(after_help = "\
Examples:
  iacup upgrade --recursive
  iacup upgrade --recursive --within patch --dry-run
  iacup upgrade --recursive --constraints terraform@1.9.8 hashicorp/aws@5 module:terraform-aws-modules/vpc/aws")]
pub struct Upgrade {
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long)]
    pub recursive: bool,
    /// Take only new patch releases, or new minor ones too
    #[arg(long)]
    pub within: Option<Within>,
    /// Also edit the constraints, floating pins and Git refs that block the move
    #[arg(long)]
    pub constraints: bool,
    /// Change nothing, and print a diff
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Within {
    Patch,
    Minor,
}

/// Remove pins from this directory, and their entries from the lock
#[derive(Args)]
#[command(after_help = "Examples:\n  iacup unpin kustomize\n  iacup unpin terraform --recursive")]
pub struct Unpin {
    #[arg(value_name = "TOOL", required = true)]
    pub specs: Vec<String>,
    /// Remove those below this directory too
    #[arg(short, long)]
    pub recursive: bool,
}
