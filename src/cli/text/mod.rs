//! Each report as text, for when `--json` is not given.

mod init;
mod status;
mod upgrade;

use std::collections::BTreeSet;

use iacup_shims::base::{Result, counted, joined, printable, shown};
use indicatif::HumanBytes;

use super::stdout::print;
use super::table::Table;
use crate::ops::{
    EditedFile, InstalledPackage, Named, default, describe_assurance, doctor, export, install,
    list, lock, mirror, outdated, pin, prune, sbom, self_uninstall, self_update, setup, uninstall,
    unpin, verify, which,
};
use crate::sys::Terminal;

pub trait Text {
    /// Most commands that change something have shown their progress, and print nothing more.
    fn print(&self, _terminal: &Terminal) -> Result<()> {
        Ok(())
    }
}

impl Text for export::Report {}
impl Text for install::Report {}
impl Text for mirror::Report {}
impl Text for mirror::VerifyReport {}
impl Text for pin::Report {}
impl Text for self_uninstall::Report {}
impl Text for setup::Report {}
impl Text for uninstall::Report {}
impl Text for unpin::Report {}

/// Prints `table`, or says `otherwise` on stderr if it has no rows.
fn print_table(table: &Table, terminal: &Terminal, otherwise: &str) -> Result<()> {
    if table.is_empty() {
        terminal.step(otherwise);
        return Ok(());
    }
    print(table.render())
}

/// `a, b, c and 5 more`.
pub fn first_few(items: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    const MOST_NAMED: usize = 3;
    let more = items.len().checked_sub(MOST_NAMED).filter(|more| *more > 0);
    joined(items.take(MOST_NAMED)) + &more.map_or(String::new(), |more| format!(" and {more} more"))
}

/// The diffs of a dry run. Tabs are all that is left of the control characters.
fn diffs(files: &[EditedFile]) -> String {
    let lines = files
        .iter()
        .filter_map(|file| file.diff.as_ref())
        .flat_map(|diff| diff.lines());
    lines
        .map(|line| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n")
        .collect()
}

fn package_row(
    Named {
        name,
        version,
        platform,
    }: &Named,
    more: &[&str],
) -> Vec<String> {
    [name.to_string(), version.to_string(), platform.to_string()]
        .into_iter()
        .chain(more.iter().map(ToString::to_string))
        .collect()
}

fn version_or_dash(version: &Option<impl ToString>) -> String {
    version.as_ref().map_or("-".to_owned(), ToString::to_string)
}

impl Text for default::Report {
    fn print(&self, terminal: &Terminal) -> Result<()> {
        if self.defaults.is_empty() {
            terminal.step("there is no default; set one with `iacup default terraform@VERSION`");
        }
        let defaults = self
            .defaults
            .iter()
            .filter_map(|(tool, request)| Some((tool, request.as_ref()?.to_string())));
        print(
            defaults
                .map(|(tool, request)| format!("{tool}@{}\n", printable(&request)))
                .collect::<String>(),
        )
    }
}

impl Text for which::Report {
    /// The path is for another program to use, so its bytes go out as they are.
    fn print(&self, _: &Terminal) -> Result<()> {
        let path = match self {
            Self::Installed(installed) => &installed.path,
            Self::OnPath { path, .. } => path,
        };
        print([path.0.as_os_str().as_encoded_bytes(), b"\n"].concat())
    }
}

impl Text for list::InstalledReport {
    fn print(&self, terminal: &Terminal) -> Result<()> {
        let mut table = Table::new(&["NAME", "VERSION", "PLATFORM", "VERIFIED BY"]);
        for installed @ InstalledPackage {
            package, verified, ..
        } in &self.packages
        {
            table.row(package_row(
                package,
                &[verified.map_or("(its receipt cannot be read)", describe_assurance)],
            ));
            installed
                .sigstore_note()
                .iter()
                .for_each(|note| table.text(&format!("  {note}")));
        }
        print_table(&table, terminal, "nothing is installed")
    }
}

impl Text for list::PublishedReport {
    fn print(&self, _: &Terminal) -> Result<()> {
        print(
            self.versions
                .iter()
                .map(|version| format!("{}\n", printable(version)))
                .collect::<String>(),
        )
    }
}

impl Text for lock::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        let mut text = String::new();
        for change in self.changes.iter().filter(|_| self.is_dry_run) {
            text += &format!("would update {}\n", printable(&shown(&change.file.0)));
            text.extend(
                change
                    .details
                    .iter()
                    .map(|detail| format!("  {}\n", printable(detail))),
            );
        }
        print(text)
    }
}

impl Text for sbom::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        print(&self.document)
    }
}

impl Text for outdated::Report {
    fn print(&self, terminal: &Terminal) -> Result<()> {
        let shown_columns = |cells: [String; 6]| {
            cells
                .into_iter()
                .enumerate()
                .filter(|(at, _)| self.recursive || *at != 4)
                .map(|it| it.1)
        };
        let headings = Vec::from_iter(shown_columns(
            [
                "NAME",
                "CURRENT",
                "ALLOWED",
                "NEWEST",
                "DIRECTORIES",
                "WRITTEN AT",
            ]
            .map(String::from),
        ));
        let mut table = Table::new(&Vec::from_iter(headings.iter().map(String::as_str)));
        for row in &self.versions {
            let outdated::Shown {
                name,
                current,
                allowed,
                newest,
            } = &row.versions;
            let marked =
                |version, is_marked| version_or_dash(version) + if is_marked { " *" } else { "" };
            let (allowed, newest) = (
                marked(allowed, row.allowed_changes_licence),
                marked(newest, row.newest_changes_licence),
            );
            let outdated::Places {
                directories,
                written_at,
            } = &row.places;
            let (places, lines) = (
                first_few(directories.iter().map(|dir| shown(&dir.0))),
                first_few(written_at.iter()),
            );
            table.row(shown_columns([
                name.to_string(),
                version_or_dash(current),
                allowed,
                newest,
                places,
                lines,
            ]));
        }
        let held_back = self.versions.iter().filter_map(|row| {
            let outdated::HeldBack {
                version,
                until,
                rule,
            } = row.held_back.as_ref()?;
            Some(format!(
                "{} {version} is held back until {until}, by minimum_release_age in {rule}",
                row.versions.name
            ))
        });
        let held_back = BTreeSet::from_iter(held_back);
        (!held_back.is_empty())
            .then_some("")
            .into_iter()
            .chain(held_back.iter().map(String::as_str))
            .for_each(|line| table.text(line));
        if self.versions.iter().any(|row| row.newest_changes_licence) {
            let last = outdated::LAST_OPEN_TERRAFORM;
            table.text("");
            table.text(&format!(
                "* changes the licence: Terraform after {last} is BUSL-1.1, not MPL-2.0"
            ));
        }
        let advice = if self.recursive {
            ""
        } else {
            "; --recursive looks below too"
        };
        print_table(
            &table,
            terminal,
            &format!("nothing is pinned here, and there is no default{advice}"),
        )
    }
}

impl Text for doctor::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        if !self.policy.is_empty() {
            let mut table = Table::new(&["RULE", "VALUE", "SET IN"]);
            for rule in &self.policy {
                table.row([
                    rule.key.to_owned(),
                    rule.value.clone(),
                    rule.place.to_string(),
                ]);
            }
            print(table.render() + "\n")?;
        }
        if self.findings.is_empty() {
            let unchecked = if self.sources_checked {
                ""
            } else {
                "; offline, so no source was checked"
            };
            return print(format!(
                "no problems found on this {} machine{unchecked}\n",
                self.platform
            ));
        }
        let describe = |finding: &doctor::Finding| {
            let severity = if finding.severity == doctor::Severity::Problem {
                "problem"
            } else {
                "warning"
            };
            format!(
                "{severity}: {}\n    fix: {}\n",
                printable(&finding.message),
                printable(&finding.fix)
            )
        };
        print(
            self.findings
                .iter()
                .map(describe)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl Text for verify::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        let mut table = Table::new(&["NAME", "VERSION", "PLATFORM", "STATE", "FOUND"]);
        for verify::Row {
            installed,
            state,
            damage,
        } in &self.packages
        {
            let state = if *state == verify::State::Repaired {
                "repaired"
            } else {
                "damaged"
            };
            damage
                .iter()
                .for_each(|damage| table.row(package_row(&installed.package, &[state, damage])));
        }
        let intact = || {
            format!(
                "checked {}: all intact\n",
                counted(self.packages.len(), "package")
            )
        };
        print(if table.is_empty() {
            intact()
        } else {
            table.render()
        })
    }
}

impl Text for prune::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        if self.removed.is_empty() {
            return print(format!(
                "nothing was removed; {} kept\n",
                counted(self.kept.len(), "package")
            ));
        }
        let mut table = Table::new(&["NAME", "VERSION", "PLATFORM", "SIZE"]);
        for prune::Removed { installed, bytes } in &self.removed {
            table.row(package_row(
                &installed.package,
                &[&HumanBytes(*bytes).to_string()],
            ));
        }
        let (remove, free) = if self.dry_run {
            ("would remove", "free")
        } else {
            ("removed", "freed")
        };
        let (count, size) = (
            counted(self.removed.len(), "package"),
            HumanBytes(self.freed_bytes),
        );
        print(format!(
            "{}\n{remove} {count} and {free} {size}; {} kept\n",
            table.render(),
            self.kept.len()
        ))
    }
}

impl Text for self_update::Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        let Self {
            current,
            offered,
            updated,
        } = self;
        print(match updated {
            true => format!("updated iacup from {current} to {offered}\n"),
            false if offered > current => {
                format!("iacup {offered} is available; this is {current}\n")
            }
            false => format!("iacup {current} is up to date\n"),
        })
    }
}
