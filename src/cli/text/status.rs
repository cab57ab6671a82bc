//! `iacup status` as text: a row for each root's every answer, or on a terminal, a row for each answer.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};

use iacup_shims::base::{Result, counted, shown};
use iacup_shims::model::Tool;

use super::{Text, first_few, print_table, version_or_dash};
use crate::cli::table::Table;
use crate::ops::status::{Directory, ModuleRow, Report, State};
use crate::sys::Terminal;

/// A tool, a provider or a module of one root.
struct Answer<'a> {
    place: String,
    name: &'a str,
    version: String,
    state: State,
    locked: bool,
    reason: &'a str,
    notes: &'a [String],
    warnings: &'a [String],
    errors: &'a [String],
}

impl Answer<'_> {
    fn state(&self) -> String {
        let state = match self.state {
            State::Installed => "installed",
            State::Missing => "not installed",
            State::System => "system",
            State::Error => "error",
        };
        format!("{state}{}", if self.locked { ", locked" } else { "" })
    }

    /// The worst comes first.
    fn rank(&self) -> u8 {
        let has_no_version = self.version == "-" && self.state != State::System;
        match self.state {
            _ if self.state == State::Error || !self.errors.is_empty() => 0,
            _ if has_no_version || !self.warnings.is_empty() => 1,
            State::Missing => 2,
            _ => 3,
        }
    }
}

fn answers(
    Directory {
        directory,
        tools,
        providers,
        modules,
        ..
    }: &Directory,
) -> impl Iterator<Item = Answer<'_>> {
    let of_packages = tools.iter().chain(providers).map(|row| Answer {
        place: shown(&directory.0),
        name: &row.name,
        version: version_or_dash(&row.version),
        state: row.state,
        locked: row.locked,
        reason: &row.reason,
        notes: &row.notes,
        warnings: &row.warnings,
        errors: &row.errors,
    });
    of_packages.chain(modules.iter().map(
        |ModuleRow {
             name,
             version,
             state,
             locked,
             reason,
             ..
         }| Answer {
            place: shown(&directory.0),
            name,
            version: version_or_dash(version),
            state: *state,
            locked: *locked,
            reason,
            notes: &[],
            warnings: &[],
            errors: &[],
        },
    ))
}

impl Text for Report {
    fn print(&self, terminal: &Terminal) -> Result<()> {
        let answers = Vec::from_iter(self.directories.iter().flat_map(answers));
        let table = match self.directories.len() > 1
            && io::stdout().is_terminal()
            && !terminal.is_verbose()
        {
            true => grouped(&answers, self.directories.len()),
            false => every_row(&answers, self.recursive),
        };
        let engine = self
            .directories
            .first()
            .map_or(&Tool::TERRAFORM, |top| &top.engine);
        let otherwise = format!(
            "nothing is pinned here, and there is no default; try `iacup pin {engine}@VERSION`"
        );
        print_table(&table, terminal, &otherwise)
    }
}

fn every_row(answers: &[Answer<'_>], recursive: bool) -> Table {
    let skipped = usize::from(!recursive);
    let mut table = Table::new(&["DIRECTORY", "NAME", "VERSION", "STATE", "CHOSEN BY"][skipped..]);
    for it in answers {
        table.row(
            [
                it.place.clone(),
                it.name.into(),
                it.version.clone(),
                it.state(),
                it.reason.into(),
            ]
            .into_iter()
            .skip(skipped),
        );
        it.notes
            .iter()
            .for_each(|note| table.text(&format!("  {note}")));
        it.warnings
            .iter()
            .for_each(|warning| table.text(&format!("  warning: {warning}")));
        it.errors
            .iter()
            .for_each(|error| table.text(&format!("  error: {error}")));
    }
    table
}

fn grouped(answers: &[Answer<'_>], roots: usize) -> Table {
    const MOST_MESSAGES: usize = 3;
    let mut groups: BTreeMap<_, Vec<&Answer<'_>>> = BTreeMap::new();
    for it in answers {
        // Tools come before providers and modules, whose names have a slash.
        groups
            .entry((
                it.rank(),
                it.name.contains('/'),
                it.name,
                &it.version,
                it.state(),
            ))
            .or_default()
            .push(it);
    }
    let mut table = Table::new(&["NAME", "VERSION", "STATE", "ROOTS", "DIRECTORIES"]);
    for ((_, _, name, version, state), group) in groups {
        let places = BTreeSet::from_iter(group.iter().map(|it| &it.place));
        table.row([
            name.to_owned(),
            version.clone(),
            state,
            places.len().to_string(),
            first_few(places.iter()),
        ]);
        let errors = BTreeSet::from_iter(group.iter().flat_map(|it| it.errors));
        for (label, messages) in [
            ("error", errors),
            ("warning", group.iter().flat_map(|it| it.warnings).collect()),
        ] {
            messages
                .iter()
                .take(MOST_MESSAGES)
                .for_each(|message| table.text(&format!("  {label}: {message}")));
            if messages.len() > MOST_MESSAGES {
                table.text(&format!(
                    "  and {} more",
                    counted(messages.len() - MOST_MESSAGES, label)
                ));
            }
        }
    }
    table.text("");
    table.text(&format!(
        "{roots} directories; --verbose gives every row, with the line that chose its version"
    ));
    table
}
