//! `iacup unpin`.

mod lines;
mod relock;

use std::collections::BTreeSet;
use std::path::Path;

use iacup_shims::base::{Error, Files, Result, shown};
use iacup_shims::model::{ProviderSpec, Spec, SpecName, Tool};
use iacup_shims::project::{PROJECT_FILE, PinFormat, ProjectReader, mise};
use serde::Serialize;

use super::{Completed, Drafts, ReportPath, Services, lock, save};
use crate::plan::Repository;
use crate::sys::files::{Edit, with_edits};

#[derive(Serialize)]
pub struct Report {
    unpinned: Vec<Unpinned>,
}

#[derive(Serialize)]
struct Unpinned {
    name: String,
    file: ReportPath,
    /// The file held nothing else.
    removed: bool,
}

pub fn run(services: &Services, specs: &[Spec], recursive: bool) -> Result<Completed<Report>> {
    if let Some(spec) = specs.iter().find(|spec| spec.request.is_some()) {
        return Err(
            Error::usage("`unpin` takes no version").help(format!("write just {}", spec.name))
        );
    }
    let editing = save::Editing::begin(services)?;
    save::repeat_if_changed(services, || {
        let before = Repository::read(&Files::on_disk(), &services.settings, recursive);
        let (unpinned, edits) = remove_pins(services, specs, &before)?;
        let locks = relock::relock(
            &with_edits(&edits),
            &services.sources,
            specs,
            &before,
            recursive,
        );
        if !locks.errors.is_empty() {
            return Ok(Completed {
                report: Report {
                    unpinned: Vec::new(),
                },
                errors: locks.errors,
                gaps: Vec::new(),
            });
        }
        let changes = locks.changes;
        editing.save(
            services,
            &[
                edits,
                changes.iter().map(|change| change.edit.clone()).collect(),
            ]
            .concat(),
            || Ok(()),
        )?;
        for Unpinned {
            name,
            file,
            removed,
        } in &unpinned
        {
            let rest = if *removed {
                ", and removed that file"
            } else {
                ""
            };
            services
                .terminal
                .step(format!("unpinned {name} in {}{rest}", shown(&file.0)));
        }
        lock::announce(services, &changes);
        Ok(Completed {
            report: Report { unpinned },
            errors: Vec::new(),
            gaps: Vec::new(),
        })
    })
}

fn remove_pins(
    services: &Services,
    specs: &[Spec],
    repository: &Repository,
) -> Result<(Vec<Unpinned>, Vec<Edit>)> {
    let settings = &services.settings;
    let (reader, mut drafts, mut unpinned) = (
        ProjectReader::new(settings, settings.host),
        Drafts::default(),
        Vec::new(),
    );
    // A pin between two roots is in a directory that is a root itself.
    let selected = repository
        .inventory
        .roots
        .iter()
        .filter(|root| repository.is_selected(root));
    let dirs = BTreeSet::from_iter(selected.map(|root| root.path.as_path()));
    for spec in specs {
        let before = unpinned.len();
        for dir in &dirs {
            // An `iacup.toml` that cannot be read, perhaps because it is a newer iacup's, is left alone.
            reader.project_file_in(dir)?;
            let files = match &spec.name {
                SpecName::Provider(source) => remove_provider(&mut drafts, dir, source)?,
                _ => remove_tool(&reader, &mut drafts, dir, spec.tool()?)?,
            };
            unpinned.extend(files.into_iter().map(|file| Unpinned {
                name: spec.name.to_string(),
                file,
                removed: false,
            }));
        }
        if unpinned.len() == before {
            let above = spec
                .tool()
                .ok()
                .and_then(|tool| reader.nearest_pin(&settings.cwd, tool).ok()?);
            let error = Error::new(format!("no pin file here names {}", spec.name));
            return Err(match above {
                Some((pin, _)) => {
                    error.note(format!("{} is {}", pin.request, pin.origin)).help("run `iacup unpin` there")
                }
                None => error.help("`iacup status --recursive` shows each pin; --recursive removes those below too"),
            });
        }
    }
    let mut edits = Vec::new();
    for draft in drafts
        .iter()
        .filter(|draft| unpinned.iter().any(|it| it.file.0 == *draft.path()))
    {
        edits.push(if lines::is_empty(&draft.file) {
            draft.removal()
        } else {
            draft.edit()?
        });
    }
    for Unpinned { file, removed, .. } in &mut unpinned {
        *removed = edits
            .iter()
            .any(|edit| edit.path == file.0 && edit.contents.is_none());
    }
    Ok((unpinned, edits))
}

/// Returns the files that had it.
fn remove_tool(
    reader: &ProjectReader<'_>,
    drafts: &mut Drafts,
    dir: &Path,
    tool: &Tool,
) -> Result<Vec<ReportPath>> {
    let mut files = Vec::new();
    for (format, path) in reader.files_in(dir, tool) {
        // For another system, mise may have a pin where this one has none.
        if matches!(
            (format, reader.read_pin(format, &path, tool)),
            (PinFormat::ToolVersions, Ok(None))
        ) {
            continue;
        }
        let draft = drafts.open(&path, dir)?;
        let before = draft.file.text.clone();
        match format {
            PinFormat::VersionFile => draft.file.text.clear(),
            PinFormat::ToolVersions => lines::remove_from_tool_versions(&mut draft.file, tool),
            PinFormat::Mise | PinFormat::ProjectFile => {
                lines::remove_from_table(draft, "tools", |key| mise::names_tool(key, tool))?
            }
        }
        files.extend(
            (format == PinFormat::VersionFile || draft.file.text != before)
                .then_some(ReportPath(path)),
        );
    }
    Ok(files)
}

fn remove_provider(
    drafts: &mut Drafts,
    dir: &Path,
    source: &ProviderSpec,
) -> Result<Vec<ReportPath>> {
    let is_meant = |key: &str| {
        key.parse::<ProviderSpec>().is_ok_and(|other| {
            [Tool::TERRAFORM, Tool::TOFU]
                .iter()
                .any(|it| source.names(&other.for_engine(it)))
        })
    };
    let draft = drafts.open(&dir.join(PROJECT_FILE), dir)?;
    let before = draft.file.text.clone();
    lines::remove_from_table(draft, "providers", is_meant)?;
    Ok(Vec::from_iter(
        (draft.file.text != before).then(|| ReportPath(draft.path().clone())),
    ))
}
