//! `iacup completions`.

use clap::CommandFactory;
use iacup_shims::Result;

use crate::cli::Cli;
use crate::cli::upkeep::{Completions, Shell};
use crate::commands::Failures;
use crate::terminal::print;

pub fn run(arguments: &Completions) -> Result<Failures> {
    let shell = match arguments.shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
        Shell::Powershell => clap_complete::Shell::PowerShell,
    };
    // Given stdout itself, the generator panics when the pipe closes.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "iacup", &mut script);
    print(script).map(|()| Failures::new())
}
