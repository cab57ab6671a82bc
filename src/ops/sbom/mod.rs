//! `iacup sbom`, and the bill of materials that `export` puts in a layer.

mod component;
mod cyclonedx;
mod of_root;

use std::path::Path;

use component::Component;
use cyclonedx::Bill;
use iacup_shims::base::{Error, Result, counted, shown};
use iacup_shims::model::{PackageName, Platform};
use iacup_shims::project::ProjectReader;
use of_root::RootContents;
use serde::Serialize;

use super::{Completed, ReportPath, Services};
use crate::plan::{Gap, GapKind, GapsFor, gaps_of, team_inventory};
use crate::sources::Sources;
use crate::store::Stored;
use crate::sys::files;
use crate::trust::hashing;

/// At the top of an exported home.
pub const IN_LAYER: &str = "iacup-sbom.cdx.json";

#[derive(Default, Serialize)]
pub struct Report {
    output: Option<ReportPath>,
    components: usize,
    /// Unless it went to a file.
    #[serde(skip)]
    pub document: String,
}

pub fn run(
    services: &Services,
    recursive: bool,
    platforms: &[Platform],
    output: Option<&Path>,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        sources,
        terminal,
        ..
    } = services;
    output.map(files::refuse_special).transpose()?;
    let reader = ProjectReader::new(settings, settings.host);
    let inventory = team_inventory(&reader.files, settings, recursive, platforms);
    let (mut errors, mut gaps) = (
        inventory.problems(),
        gaps_of(sources, &inventory, GapsFor::OfflineUse),
    );
    let mut bill = Bill::default();
    for root in &inventory.roots {
        match RootContents::read(sources, &reader, root, platforms) {
            Ok(found) if found.components.is_empty() => {}
            Ok(found) => {
                gaps.extend(found.gaps);
                bill.add_root(from_top(&settings.cwd, &root.path), found.components);
            }
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() && gaps.is_empty() && bill.count() == 0 {
        let help = if recursive {
            "pin a version first"
        } else {
            "add --recursive to look below too"
        };
        errors.push(Error::new("nothing is pinned here").help(help));
    }
    if !errors.is_empty() {
        return Ok(Completed {
            report: Report::default(),
            errors,
            gaps,
        });
    }
    gaps.iter().for_each(|gap| {
        bill.add_gap(
            from_top(&settings.cwd, &gap.directory),
            describe(gap, &settings.cwd),
        )
    });
    let (mut document, components) = (bill.render("repository")?, bill.count());
    if let Some(path) = output {
        files::replace(path, std::mem::take(&mut document).as_bytes())?;
        terminal.step(format!(
            "wrote {} with {}",
            shown(path),
            counted(components, "component")
        ));
    }
    let output = output.map(|path| ReportPath(path.to_owned()));
    Ok(Completed {
        report: Report {
            output,
            components,
            document,
        },
        errors,
        gaps,
    })
}

/// Of a path that is not below `top`, only the last part, which says nothing about this machine.
fn from_top(top: &Path, path: &Path) -> String {
    match path.strip_prefix(top) {
        Ok(below) if below.as_os_str().is_empty() => ".".to_owned(),
        Ok(below) => files::slashed(below),
        Err(_) => format!(".../{}", path.file_name().unwrap_or_default().display()),
    }
}

/// Most messages can quote a path or a file's text, so they are only in the warnings.
fn describe(
    Gap {
        kind,
        location,
        error,
        ..
    }: &Gap,
    top: &Path,
) -> String {
    let name = serde_json::json!(kind);
    let name = name.as_str().unwrap_or_default();
    match location {
        _ if *kind == GapKind::NotLocked => format!("{name}: {}", error.message()),
        Some(location) => format!(
            "{name} at {}:{}",
            from_top(top, &location.path),
            location.line
        ),
        None => name.to_owned(),
    }
}

/// It names no root, so that a layer's bytes still depend only on what is in it.
pub(super) fn of_layer(
    sources: &Sources,
    (platform, iacup): (Platform, &[u8]),
    contents: &[Stored],
) -> Result<String> {
    let mut bill = Bill::default();
    // `--with-iacup` may give any version, so the executable is known by its hash alone.
    let mut own = Component::of_release(&PackageName::Iacup, None);
    (own.platform, own.sha256) = (Some(platform), Some(hashing::of_bytes(iacup)));
    own.properties.push(("platform", platform.to_string()));
    bill.add(own);
    for stored in contents {
        bill.add(Component::of_stored(sources, stored)?);
    }
    bill.render("iacup home")
}
