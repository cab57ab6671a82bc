//! `iacup upgrade`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Files, Result, counted};
use iacup_shims::model::{PackageName, Timestamp, Tool, Version};
use serde::Serialize;

use super::lock::pins_of;
use super::outdated::changes_licence;
use super::{Completed, EditedFile, FileLine, ReportPath, Services, UpgradeOptions, save};
use crate::plan::{
    self, Blocker, HeldBack, Move, Name, Repository, Statements, Upgrade, drift, plan_upgrade,
};
use crate::sources::{Sources, module_page, release_page};
use crate::store::{Usage, remember_project};
use crate::sys::files::with_edits;

#[derive(Serialize)]
pub struct Report {
    written: bool,
    pub upgrades: Vec<Row>,
    pub held_back: Vec<HeldBackRow>,
    pub files: Vec<EditedFile>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    kind: &'static str,
    pub name: String,
    pub from: Option<String>,
    pub to: String,
    pub directories: Vec<ReportPath>,
    pub url: Option<String>,
}

#[derive(Serialize)]
pub struct HeldBackRow {
    kind: &'static str,
    pub name: String,
    pub newest: String,
    pub directories: Vec<ReportPath>,
    pub lines: Vec<BlockingLine>,
}

#[derive(Serialize)]
pub struct BlockingLine {
    #[serde(flatten)]
    pub place: FileLine,
    pub allows: String,
    pub reason: Option<String>,
    pub until: Option<Timestamp>,
}

pub fn run(services: &Services, options: &UpgradeOptions) -> Result<Completed<Report>> {
    let Services {
        settings,
        sources,
        store,
        terminal,
        ..
    } = services;
    let editing = (!options.dry_run)
        .then(|| save::Editing::begin(services))
        .transpose()?;
    let Upgrade {
        moves,
        held_back,
        edits,
        errors,
        gaps,
    } = save::repeat_if_changed(services, || {
        let read = || Repository::read(&Files::on_disk(), settings, options.recursive);
        let before = read();
        let upgrade = plan_upgrade(sources, options, &before)?;
        let has_same_pins =
            || upgrade.edits.is_empty() || pins_of(&read().inventory) == pins_of(&before.inventory);
        let check = || {
            if has_same_pins() {
                Ok(())
            } else {
                Err(save::changed("a pin"))
            }
        };
        editing
            .as_ref()
            .map_or(Ok(()), |editing| {
                editing.save(services, &upgrade.edits, check)
            })
            .map(|()| upgrade)
    })?;
    let written = editing.is_some() && !edits.is_empty();
    let mut warnings = Vec::from_iter(BTreeSet::from_iter(moves.iter().flat_map(consequences)));
    if moves
        .iter()
        .any(|it| matches!(it.name, Name::Package(PackageName::Tool(_))))
    {
        let inventory = plan::team_inventory(&with_edits(&edits), settings, options.recursive, &[]);
        let stale = drift(
            &Statements::read(&services.sources, options.recursive).all,
            &inventory,
        );
        warnings.extend(
            stale
                .iter()
                .map(|warning| format!("{}. iacup does not edit that file.", warning.message())),
        );
    }
    warnings.iter().for_each(|warning| terminal.warn(warning));
    if written {
        remember_project(store, &settings.cwd, Usage::of(options.recursive));
    }
    terminal.step(match (edits.len(), written) {
        _ if !errors.is_empty() => "nothing was changed".to_owned(),
        (0, _) if !gaps.is_empty() => "nothing to upgrade in what iacup can see".to_owned(),
        (0, _) if options.recursive || !held_back.is_empty() => "nothing to upgrade".to_owned(),
        (0, _) => "nothing to upgrade here; --recursive looks below too".to_owned(),
        (count, true) => format!("updated {}", counted(count, "file")),
        (count, false) => format!("would update {}", counted(count, "file")),
    });
    let upgrades = moves.into_iter().map(|it| row(sources, it)).collect();
    let (held_back, files) = (
        held_back.into_iter().map(held_back_row).collect(),
        EditedFile::all(&edits, options.dry_run)?,
    );
    Ok(Completed {
        report: Report {
            written,
            upgrades,
            held_back,
            files,
            warnings,
        },
        errors,
        gaps,
    })
}

/// What cannot be taken back once a new engine has run.
fn consequences(Move { name, from, to, .. }: &Move) -> Vec<String> {
    let (Name::Package(PackageName::Tool(tool)), Ok(to)) = (name, to.parse::<Version>()) else {
        return Vec::new();
    };
    let from = from.as_ref().and_then(|from| from.parse::<Version>().ok());
    let state = match &from {
        Some(from) if *from > to => {
            format!("An older {tool} may not read a state that a newer one has written.")
        }
        _ => format!(
            "A newer {tool} can upgrade state for good: after an apply, the older one may not read it."
        ),
    };
    let is_relicensed =
        *tool == Tool::TERRAFORM && from.is_some_and(|from| changes_licence(&from, &to));
    let licence = is_relicensed
        .then(|| "This changes Terraform's licence from MPL-2.0 to BUSL-1.1.".to_owned());
    tool.is_engine()
        .then_some(state)
        .into_iter()
        .chain(licence)
        .collect()
}

fn paths(roots: BTreeSet<PathBuf>) -> Vec<ReportPath> {
    roots.into_iter().map(ReportPath).collect()
}

fn row(
    sources: &Sources,
    Move {
        name,
        from,
        to,
        roots,
    }: Move,
) -> Row {
    let url = match &name {
        Name::Package(name) => to
            .parse()
            .ok()
            .and_then(|version| release_page(sources, name, &version)),
        Name::Module(address) => module_page(address, &to),
    };
    Row {
        kind: name.kind(),
        name: name.to_string(),
        from,
        to,
        directories: paths(roots),
        url,
    }
}

fn held_back_row(
    HeldBack {
        name,
        newest,
        roots,
        blockers,
    }: HeldBack,
) -> HeldBackRow {
    let line = |Blocker {
                    location,
                    allows,
                    obstacle,
                    until,
                }| BlockingLine {
        place: FileLine::from(&location),
        allows,
        reason: obstacle,
        until,
    };
    let lines = blockers.into_iter().map(line).collect();
    HeldBackRow {
        kind: name.kind(),
        name: name.to_string(),
        newest,
        directories: paths(roots),
        lines,
    }
}
