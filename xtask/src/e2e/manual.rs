//! The shell commands of a page of the manual, run as they are written.

use anyhow::{Result, ensure};
use iacup_testkit::{Run, Sandbox};

use crate::workspace;

/// The page's `sh` blocks. It must have exactly `N`, so that none goes untested.
pub fn commands<const N: usize>(page: &str) -> Result<[String; N]> {
    let text = std::fs::read_to_string(workspace::root().join("docs").join(page))?;
    let blocks: Vec<String> = text
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("```")?.0.to_owned()))
        .collect();
    ensure!(
        blocks.len() == N,
        "{page} has {} blocks of commands, and the test runs {N}",
        blocks.len()
    );
    Ok(std::array::from_fn(|index| blocks[index].clone()))
}

pub fn sh(sandbox: &Sandbox, script: &str) -> Run {
    Run::of(sandbox.command("/bin/sh").args(["-ec", script]))
}
