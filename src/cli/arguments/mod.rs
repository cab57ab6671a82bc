//! The command line.

pub mod own;
pub mod upkeep;
pub mod versions;

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser, Subcommand};
use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Arch, Sha256};

use crate::ops::export;

/// Runs the Terraform, OpenTofu, Terragrunt, Kustomize and providers that each project pins: verified, and native
#[derive(Parser)]
#[command(
    name = "iacup",
    version,
    arg_required_else_help = true,
    after_help = "\
A SPEC is TOOL[@REQUEST], such as terraform@1.9.8, kustomize@5.4 or tofu@latest.
A remote module is module:SOURCE[@VERSION], such as module:github.com/acme/net@v2.1.0.
A name with a slash is a provider, such as hashicorp/aws@3.74.0.

Examples:
  iacup setup
  iacup pin terraform@1.9.8
  terraform plan"
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Use only what is installed, cached or in a directory mirror
    #[arg(long, global = true)]
    pub offline: bool,
    /// Ignore cached lists of versions
    #[arg(long, global = true)]
    pub refresh: bool,
    /// Print no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print each request too, and on a terminal every row
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    Setup(Setup),
    Init(versions::Init),
    Install(Install),
    Pin(Pin),
    Unpin(versions::Unpin),
    Default(SetDefault),
    Exec(Exec),
    Which(Which),
    Status(Status),
    List(List),
    Lock(Lock),
    Upgrade(versions::Upgrade),
    Uninstall(Uninstall),
    Mirror(Mirror),
    Export(Export),
    Sbom(Sbom),
    #[command(flatten)]
    Upkeep(upkeep::Upkeep),
    /// Update or remove iacup itself
    #[command(name = "self", subcommand)]
    Own(own::Own),
}

fn value<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse()
        .map_err(|error: Error| error.render("", "help:").trim_start().to_owned())
}

/// Put iacup and its shims in the home's bin/, and that on PATH
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup setup\n  IACUP_HOME=/opt/iacup iacup setup --no-modify-path"
)]
pub struct Setup {
    /// Leave shell profiles and the registry alone
    #[arg(long)]
    pub no_modify_path: bool,
}

/// Install the SPECs, or all that this directory needs
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup install\n  iacup install terraform@1.9.8 kustomize@latest\n  iacup install --recursive --locked"
)]
pub struct Install {
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long, conflicts_with = "specs")]
    pub recursive: bool,
    /// Install for another machine, such as linux_arm64
    #[arg(long)]
    pub platform: Option<String>,
    /// Refuse whatever no lock covers
    #[arg(long)]
    pub locked: bool,
    /// Download again what is already installed
    #[arg(long)]
    pub force: bool,
    /// The hash that the one SPEC's archive must have
    #[arg(long, value_name = "HEX", value_parser = value::<Sha256>, requires = "specs")]
    pub sha256: Option<Sha256>,
}

#[derive(Args)]
pub struct Build {
    /// Allow another CPU's build where the release has no native one
    #[arg(long)]
    pub emulate: bool,
    /// Insist on one CPU's build: amd64, arm64 or 386
    #[arg(long, value_parser = value::<Arch>)]
    pub arch: Option<Arch>,
    /// Remove an earlier --emulate or --arch
    #[arg(long, conflicts_with_all = ["emulate", "arch"])]
    pub native: bool,
}

/// Pin versions in this directory, and update an existing lock
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup pin terraform@1.9.8 kustomize@5.4\n  iacup pin terraform@0.12.20 --emulate\n  iacup pin tofu    # the exact version that applies here, or else the newest"
)]
pub struct Pin {
    #[arg(value_name = "SPEC", required = true)]
    pub specs: Vec<String>,
    /// Let a full lock move to a release that has another signer, or is verified more weakly
    #[arg(long)]
    pub accept_signer: bool,
    #[command(flatten)]
    pub build: Build,
}

/// Set your own fallback for directories that pin nothing, or with no SPEC show it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup default terraform@1.9.8\n  iacup default terraform --unset"
)]
pub struct SetDefault {
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    /// Remove the default
    #[arg(long, conflicts_with_all = ["emulate", "arch", "native"])]
    pub unset: bool,
    #[command(flatten)]
    pub build: Build,
}

/// Run one version once, installing it if need be
#[derive(Args)]
#[command(after_help = "Examples:\n  iacup exec terraform@1.5.7 -- plan -detailed-exitcode")]
pub struct Exec {
    pub spec: String,
    /// The tool's own arguments
    #[arg(
        value_name = "ARGS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    pub arguments: Vec<OsString>,
}

/// Print the real executable, or a provider's folder, that applies here
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup which terraform\n  iacup -C envs/prod which terraform --install"
)]
pub struct Which {
    pub spec: String,
    /// Install it if it is missing
    #[arg(long)]
    pub install: bool,
}

/// Show what applies here and why, without using the network
#[derive(Args)]
#[command(after_help = "Examples:\n  iacup status\n  iacup status --recursive --json")]
pub struct Status {
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long)]
    pub recursive: bool,
}

/// List installed or published versions
#[derive(Args)]
#[command(after_help = "Examples:\n  iacup list\n  iacup list terraform@1.9 --remote")]
pub struct List {
    #[arg(value_name = "TOOL")]
    pub spec: Option<String>,
    /// List what the source has published
    #[arg(long, requires = "spec")]
    pub remote: bool,
}

/// Write iacup.lock, and complete .terraform.lock.hcl, for the team's platforms
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup lock --recursive --platform linux_amd64 --platform darwin_arm64\n  iacup lock --recursive --full\n  iacup lock --recursive --check\n  iacup lock --recursive --upgrade hashicorp/aws@3.74.0"
)]
pub struct Lock {
    /// Cover every directory below this one, and drop the entries that none needs
    #[arg(short, long)]
    pub recursive: bool,
    /// A platform of the team's; may be repeated
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    pub platforms: Vec<String>,
    /// Lock remote modules too, and fail on any gap. Later runs keep to this
    #[arg(long)]
    pub full: bool,
    /// Move floating pins, providers and modules, or only these, to the newest that is allowed
    #[arg(long, value_name = "SPEC", num_args = 0..)]
    pub upgrade: Option<Vec<String>>,
    /// Let a full lock move to a release that has another signer, or is verified more weakly
    #[arg(long)]
    pub accept_signer: bool,
    /// Change nothing, and fail if anything would change
    #[arg(long, conflicts_with = "dry_run")]
    pub check: bool,
    /// Change nothing, and show what would change
    #[arg(long)]
    pub dry_run: bool,
}

/// Remove installed versions
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup uninstall terraform@1.5.7\n  iacup uninstall 'terraform@< 1.0'"
)]
pub struct Uninstall {
    #[arg(value_name = "SPEC", required = true)]
    pub specs: Vec<String>,
    /// Remove only this platform's builds
    #[arg(long)]
    pub platform: Option<String>,
}

/// Write a static mirror of what the SPECs or this repository need, or check one
#[derive(Args)]
#[command(
    after_help = "The SPEC `iacup` adds iacup's own release.\n\nExamples:\n  iacup mirror /srv/mirror --recursive --platform linux_amd64\n  iacup mirror /srv/mirror terraform@1.9.8 hashicorp/aws@3.74.0 iacup\n  iacup mirror /srv/mirror --verify"
)]
pub struct Mirror {
    pub dir: PathBuf,
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long)]
    pub recursive: bool,
    /// A platform to mirror; may be repeated
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    pub platforms: Vec<String>,
    /// Change nothing, and check the files against the manifest, and that against mirror_key
    #[arg(long, conflicts_with_all = ["specs", "recursive", "platforms", "prune"])]
    pub verify: bool,
    /// Afterwards, remove what this run did not need
    #[arg(long)]
    pub prune: bool,
}

/// Write a ready home as a reproducible tar, for an image
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup export --recursive --platform linux_arm64 --output toolchain.tar\n  iacup export terraform@1.9.8 --platform linux_amd64 --output terraform.tar"
)]
pub struct Export {
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    /// The image's platform
    #[arg(long)]
    pub platform: String,
    /// The tar to write, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long)]
    pub recursive: bool,
    /// Where the home goes in the image
    #[arg(long, value_name = "DIR", default_value = "/opt/iacup", value_parser = value::<export::Prefix>)]
    pub prefix: export::Prefix,
    /// The image's config.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// That platform's iacup: the executable, or its release archive
    #[arg(long, value_name = "FILE")]
    pub with_iacup: Option<PathBuf>,
}

/// Write a CycloneDX bill of materials from the locks, without using the network
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iacup sbom --recursive\n  iacup sbom --recursive --platform linux_amd64 --output sbom.cdx.json"
)]
pub struct Sbom {
    /// Cover every root module, terragrunt unit and pin below this directory
    #[arg(short, long)]
    pub recursive: bool,
    /// List only the builds that this platform runs; may be repeated
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    pub platforms: Vec<String>,
    /// The file to write, in place of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Cli {
    /// The command that `arguments` name, even if they are otherwise wrong.
    pub fn lenient_command_name(arguments: &[OsString]) -> Option<String> {
        let matches = <Self as clap::CommandFactory>::command()
            .ignore_errors(true)
            .try_get_matches_from(arguments)
            .ok()?;
        matches.subcommand_name().map(str::to_owned)
    }
}
