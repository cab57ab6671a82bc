//! `docs/commands.md`, from the command line's own definition.

use std::fs;

use anyhow::{Context, Result, ensure};
use clap::{Arg, Command, CommandFactory};

use crate::workspace;

pub fn run(check: bool) -> Result<()> {
    let (path, page) = (workspace::root().join("docs/commands.md"), page()?);
    if !check {
        return fs::write(&path, page).with_context(|| format!("cannot write {}", path.display()));
    }
    let found = fs::read_to_string(&path)
        .unwrap_or_default()
        .replace("\r\n", "\n");
    ensure!(
        found == page,
        "docs/commands.md is stale; run `cargo xtask reference` and commit the result"
    );
    Ok(())
}

fn page() -> Result<String> {
    let mut top = iacup::Cli::command();
    top.build();
    let commands = leaves(&top);
    let mut page =
        "<!-- Written by `cargo xtask reference` from src/cli. Edit that, not this. -->\n\n"
            .to_owned();
    page += "# Commands\n\n| Command | Does |\n|---|---|\n";
    for command in &commands {
        let name = full_name(command);
        page += &format!(
            "| [`{name}`](#{}) | {} |\n",
            name.replace(' ', "-"),
            cell(&about(command))
        );
    }
    page += &format!("\n{}\n\n## Global options\n\n", notes_and_examples(&top)?.0);
    page += &table(
        top.get_arguments()
            .filter(|argument| argument.is_global_set()),
    );
    for command in commands {
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ");
        page += &format!(
            "\n## {}\n\n{}.\n\n```text\n{usage}\n```\n\n",
            full_name(command),
            about(command)
        );
        let (notes, examples) = notes_and_examples(command)?;
        let own = command
            .get_arguments()
            .filter(|argument| !argument.is_global_set() && argument.get_id() != "help");
        for part in [table(own), notes].iter().filter(|part| !part.is_empty()) {
            page += &format!("{}\n\n", part.trim_end());
        }
        page += &format!("```sh\n{examples}```\n");
    }
    Ok(page)
}

/// The commands that do something, as against those that only group others.
fn leaves(command: &Command) -> Vec<&Command> {
    let shown = command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set() && inner.get_name() != "help");
    shown
        .flat_map(|inner| {
            if inner.has_subcommands() {
                leaves(inner)
            } else {
                vec![inner]
            }
        })
        .collect()
}

fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn about(command: &Command) -> String {
    command
        .get_about()
        .map(ToString::to_string)
        .unwrap_or_default()
}

fn notes_and_examples(command: &Command) -> Result<(String, String)> {
    let text = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let (notes, examples) = text
        .split_once("Examples:\n")
        .with_context(|| format!("`{}` has no examples", full_name(command)))?;
    Ok((
        notes.trim().to_owned(),
        examples
            .lines()
            .map(|line| format!("{}\n", line.trim()))
            .collect(),
    ))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
        .replace('<', "&lt;")
        .replace('\n', " ")
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let short = argument
            .get_long()
            .and(argument.get_short())
            .map(|short| format!("-{short}, "));
        let mut help = argument
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        let values: Vec<String> = argument
            .get_possible_values()
            .iter()
            .map(|it| it.get_name().to_owned())
            .collect();
        if argument.get_action().takes_values() && !values.is_empty() {
            help += &format!(": {}", values.join(", "));
        }
        format!(
            "| `{}{argument}` | {} |\n",
            short.unwrap_or_default(),
            cell(&help)
        )
    };
    // The usage line says all there is about an argument that has no help.
    let described =
        arguments.filter(|argument| !argument.is_hide_set() && argument.get_help().is_some());
    let rows: String = described.map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("| Argument | Meaning |\n|---|---|\n{rows}")
    }
}
