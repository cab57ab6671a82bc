//! What iacup asks a person. It asks only on a terminal, so that a script never waits.

use std::io::{self, IsTerminal};
use std::path::Path;

use iacup_shims::base::{Error, Result, printable, shown};
use iacup_shims::model::Request;

use super::text::first_few;
use crate::ops::Undecided;

/// Empty at the end of the input.
fn answer(question: &str) -> Result<String> {
    eprint!("{} ", printable(question));
    let line = io::stdin().lines().next().transpose();
    let line = line.map_err(|cause| {
        Error::new(format!("cannot read the answer: {cause}")).help("try again")
    })?;
    Ok(line.unwrap_or_default().trim().to_owned())
}

pub fn confirm_removal(root: &Path) -> Result<()> {
    let loss = format!(
        "iacup and every tool, provider and module in {}",
        root.display()
    );
    if !io::stdin().is_terminal() {
        return Err(Error::usage(format!("this would remove {loss}")).help("add --yes to go ahead"));
    }
    match answer(&format!("Remove {loss}? [y/N]"))?
        .to_ascii_lowercase()
        .as_str()
    {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("nothing was removed")),
    }
}

pub fn ask_for_version(
    Undecided {
        tool,
        reason,
        directories,
    }: &Undecided,
) -> Result<Option<Request>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    let places = first_few(directories.iter().map(|dir| shown(dir)));
    eprintln!(
        "{}",
        printable(&format!(
            "The version of {tool} in {places} is not known: {reason}."
        ))
    );
    loop {
        match answer("Which version runs there? (Enter leaves it open)")? {
            text if text.is_empty() => return Ok(None),
            text => match text.parse() {
                Ok(request) => return Ok(Some(request)),
                Err(error) => eprintln!("{error}"),
            },
        }
    }
}
