//! What iacup asks a person. It asks only on a terminal, so that a script never waits.

use std::io::{self, IsTerminal};
use std::path::Path;

use iacup_shims::base::{Error, Result, printable, shown};
use iacup_shims::model::Request;

use super::text::first_few;
use crate::ops::Undecided;

/// Fails unless the user agrees to remove iacup and all that it installed in `home`.
pub fn confirm_removal(home: &Path) -> Result<()> {
    let home = home.display();
    let loss = format!("iacup and every tool, provider and module in {home}");
    if !io::stdin().is_terminal() {
        return Err(Error::usage(format!("this would remove {loss}")).help("add --yes to go ahead"));
    }

    let answer = ask(&format!("Remove {loss}? [y/N]"))?;
    match answer.to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("nothing was removed")),
    }
}

/// Asks which version of a tool some directories run, until the answer can be read. Gives `None` if
/// the user leaves it open, or there is no terminal to ask on.
pub fn ask_for_version(undecided: &Undecided) -> Result<Option<Request>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }

    let Undecided { tool, reason, .. } = undecided;
    let directories = first_few(undecided.directories.iter().map(|path| shown(path)));
    let problem = format!("The version of {tool} in {directories} is not known: {reason}.");
    eprintln!("{}", printable(&problem));

    loop {
        let answer = ask("Which version runs there? (Enter leaves it open)")?;
        if answer.is_empty() {
            return Ok(None);
        }
        match answer.parse() {
            Ok(request) => return Ok(Some(request)),
            Err(error) => eprintln!("{error}"),
        }
    }
}

/// Prints `question` and reads one line. At the end of the input, the answer is empty.
fn ask(question: &str) -> Result<String> {
    eprint!("{} ", printable(question));

    let mut line = String::new();
    if let Err(cause) = io::stdin().read_line(&mut line) {
        return Err(Error::new(format!("cannot read the answer: {cause}")).help("try again"));
    }
    Ok(line.trim().to_owned())
}
