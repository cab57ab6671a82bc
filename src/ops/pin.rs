//! `iacup pin`.

use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Files, Limit, Original, Result, shown};
use iacup_shims::model::{
    BuildChoice, Origin, PackageName, ProviderSpec, Request, Spec, SpecName, Tool,
};
use iacup_shims::project::{
    IACUP_LOCK, PROJECT_FILE, PinFormat, ProjectReader, is_in_manage, tool_versions,
};
use iacup_shims::resolve::{Dependency, Query, Scope, tool_dependency};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::lists::add_to_list;
use super::{BuildEdit, Completed, Drafts, LockOptions, ReportPath, Services, lock, save};
use crate::plan::{
    Change, Extent, Prefer, Released, check_request, choose_version, inventory, lock_file_for,
    plan_locks, selected_version, spec_dependency, team_inventory, working_root,
};
use crate::store::{Usage, ensure_shim, remember_project};
use crate::sys::files::with_edits;

#[derive(Serialize)]
pub struct Report {
    pinned: Vec<Pinned>,
}

#[derive(Serialize)]
struct Pinned {
    name: PackageName,
    request: Request,
    file: ReportPath,
}

pub fn run(
    services: &Services,
    specs: &[Spec],
    build: BuildEdit,
    accept_signer: bool,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let _editing = save::Editing::begin(services)?;
    let (pinned, errors) = match save::repeat_if_changed(services, || {
        write_pins(services, specs, build, accept_signer)
    })? {
        Ok(pinned) => (pinned, Vec::new()),
        Err(errors) => (Vec::new(), errors),
    };
    match errors.is_empty() {
        true => remember_project(store, &settings.cwd, Usage::Alone),
        false => terminal.step("nothing was pinned"),
    }
    for Pinned {
        name,
        request,
        file,
    } in &pinned
    {
        terminal.step(format!("pinned {name} {request} in {}", shown(&file.0)));
        if let Some(tool) = name.as_tool() {
            unreadable_to_others(tool, request, &file.0)
                .iter()
                .for_each(|warning| terminal.warn_with_help(warning));
            warn_of_conflicts(services, tool);
            note_newer_release(services, tool);
        }
    }
    Ok(Completed {
        report: Report { pinned },
        errors,
        gaps: Vec::new(),
    })
}

fn lock_file(settings: &Settings) -> PathBuf {
    lock_file_for(
        settings,
        ProjectReader::new(settings, settings.host).lock_path(&settings.cwd),
    )
}

/// The pins and the lock are saved together, once all is downloaded. The inner errors are of locking and saving.
fn write_pins(
    services: &Services,
    specs: &[Spec],
    build: BuildEdit,
    accept_signer: bool,
) -> Result<Result<Vec<Pinned>, Vec<Error>>> {
    let settings = &services.settings;
    let (reader, lock_path) = (
        ProjectReader::new(settings, settings.host),
        lock_file(settings),
    );
    let old_lock = Original::read(&lock_path, Limit::LOCK)?;
    // An `iacup.toml` that cannot be read, perhaps because it is a newer iacup's, is left alone.
    reader.project_file_in(&settings.cwd)?;
    let (mut drafts, mut pinned) = (Drafts::default(), Vec::new());
    for spec in specs {
        pinned.push(match &spec.name {
            SpecName::Provider(source) => {
                pin_provider(services, &reader, &mut drafts, spec, source)?
            }
            SpecName::Package(_) | SpecName::Module(_) => pin_tool(
                &reader,
                &mut drafts,
                spec.tool()?,
                request_of(services, &reader, spec)?,
                build,
            )?,
        });
    }

    let mut edits = drafts.edits()?;
    let changes = match plan_lock(&with_edits(&edits), services, &pinned, accept_signer) {
        Ok(changes) => changes,
        Err(errors) => return Ok(Err(errors)),
    };
    // The lock goes first. If iacup is killed in between, that leaves an entry too many, and not a pin with none.
    edits.splice(..0, changes.iter().map(|change| change.edit.clone()));
    let has_same_lock = || match lock_file(settings) == lock_path {
        true => old_lock.check_unchanged(&lock_path),
        false => Err(save::changed(IACUP_LOCK)),
    };
    match save::all(services, &edits, has_same_lock) {
        Err(error) if error.kind() != ErrorKind::FileChanged => return Ok(Err(vec![error])),
        outcome => outcome?,
    }
    lock::announce(services, &changes);
    Ok(Ok(pinned))
}

/// The request in `spec`. For a bare name, the exact version that applies here, or else the newest.
pub(super) fn request_of(
    services: &Services,
    reader: &ProjectReader<'_>,
    spec: &Spec,
) -> Result<Request> {
    let current = || {
        choose_version(
            &services.sources,
            &spec_dependency(reader, spec, Scope::User)?,
            Prefer::Installed(Some(reader.target)),
        )
    };
    let request = spec
        .request
        .clone()
        .map_or_else(|| current().map(Request::Exact), Ok)?;
    let asked = match &spec.name {
        SpecName::Package(name) => Dependency::new(
            name.clone(),
            request.clone(),
            Origin::CommandLine,
            &reader.policy(&reader.settings.cwd)?,
        ),
        _ => spec_dependency(
            reader,
            &Spec {
                request: Some(request.clone()),
                ..spec.clone()
            },
            Scope::User,
        )?,
    };
    check_request(&services.sources, &asked).map(|()| request)
}

fn pin_tool(
    reader: &ProjectReader<'_>,
    drafts: &mut Drafts,
    tool: &Tool,
    request: Request,
    build: BuildEdit,
) -> Result<Pinned> {
    let (dir, text) = (&reader.settings.cwd, request.to_string());
    let project_file = dir.join(PROJECT_FILE);
    let (format, file) = file_for(reader, dir, tool, &request)
        .unwrap_or((PinFormat::ProjectFile, project_file.clone()));
    match format {
        PinFormat::ProjectFile => {
            drafts
                .open(&file, dir)?
                .set_entry("tools", tool, Some(&text), build)?
        }
        PinFormat::VersionFile => drafts.open(&file, dir)?.set_only_value(&text),
        PinFormat::ToolVersions => drafts.open(&file, dir)?.set_in_tool_versions(tool, &text),
        PinFormat::Mise => drafts.open(&file, dir)?.set_in_mise(tool, &text)?,
    }
    // A companion's pin in another manager's file would not count otherwise.
    if format != PinFormat::ProjectFile
        && reader.settings.config.is_companion(tool)
        && !is_in_manage(reader, dir, tool)
    {
        add_to_list(drafts.open(&project_file, dir)?, "manage", [tool])?;
    }
    let has_options = matches!(build, BuildEdit::Set(choice) if choice != BuildChoice::default() || project_file.exists());
    if format != PinFormat::ProjectFile && has_options {
        drafts
            .open(&project_file, dir)?
            .set_entry("tools", tool, None, build)?;
    }
    Ok(Pinned {
        name: PackageName::Tool(tool.clone()),
        request,
        file: ReportPath(file),
    })
}

fn pin_provider(
    services: &Services,
    reader: &ProjectReader<'_>,
    drafts: &mut Drafts,
    spec: &Spec,
    source: &ProviderSpec,
) -> Result<Pinned> {
    let Services {
        settings, terminal, ..
    } = services;
    let (name, request) = (
        spec_dependency(reader, spec, Scope::User)?.name,
        request_of(services, reader, spec)?,
    );
    let (engine, file) = (
        working_root(reader, Scope::User).engine_offline(settings),
        settings.cwd.join(PROJECT_FILE),
    );
    let address = |spec: &ProviderSpec| spec.for_engine(&engine.tool);
    let is_same = |key: &str| {
        key.parse()
            .is_ok_and(|other| address(&other) == address(source))
    };
    drafts.open(&file, &settings.cwd)?.set_provider(
        is_same,
        &source.to_string(),
        &request.to_string(),
    )?;
    if engine.has_lock_file() {
        terminal.warn("from Terraform 0.14 on, providers are pinned by .terraform.lock.hcl alone; this pin only fills the store and images");
        terminal.step(format!(
            "to move the lock file, run `iacup lock --upgrade {source}@{request}`"
        ));
    }
    Ok(Pinned {
        name,
        request,
        file: ReportPath(file),
    })
}

/// The file here that pins the tool, else one that pins others, so that teammates on another manager see the change.
fn file_for(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: &Tool,
    request: &Request,
) -> Option<(PinFormat, PathBuf)> {
    let files = reader.files_in(dir, tool);
    let pins_it = |(format, path): &&(PinFormat, PathBuf)| {
        !matches!(reader.read_pin(*format, path, tool), Ok(None))
    };
    let is_shared =
        |(_, path): &&(PinFormat, PathBuf)| !path.to_string_lossy().ends_with(".local.toml");
    let found = files
        .iter()
        .find(pins_it)
        .or_else(|| files.iter().find(is_shared))?;
    // asdf and mise could not read a constraint or a keyword of tfenv's.
    let is_plain = matches!(
        request,
        Request::Exact(_) | Request::Prefix(_) | Request::Latest | Request::System
    );
    (is_plain || !matches!(found.0, PinFormat::Mise | PinFormat::ToolVersions))
        .then(|| found.clone())
}

fn plan_lock(
    files: &Files,
    services: &Services,
    pinned: &[Pinned],
    accept_signer: bool,
) -> Result<Vec<Change>, Vec<Error>> {
    let (settings, dir) = (&services.settings, &services.settings.cwd);
    let reader = ProjectReader::over(files, settings, settings.host);
    if reader.lock(dir).map_err(|error| vec![error])?.is_none() {
        return Ok(Vec::new());
    }
    let options = LockOptions {
        extent: Extent::Packages(pinned.iter().map(|pin| pin.name.clone()).collect()),
        accept_signer,
        ..Default::default()
    };
    let mut inventory = team_inventory(files, settings, true, &[]);
    // Only the roots that take a version from this directory are affected.
    inventory.retain(|root| {
        let is_from_here = |tool| matches!(reader.nearest_pin(&root.path, tool), Ok(Some((_, from))) if from == dir);
        pinned.iter().any(|pin| pin.name.as_tool().is_none_or(is_from_here))
    });
    let plan = plan_locks(&services.sources, inventory, &options, &Released::default());
    if plan.errors.is_empty() {
        Ok(plan.changes)
    } else {
        Err(plan.errors)
    }
}

/// A request that the file's own manager, which teammates may use, does not understand.
fn unreadable_to_others(tool: &Tool, request: &Request, file: &Path) -> Option<Error> {
    let name = file.file_name()?.to_str()?;
    let is_tfenvs = matches!(
        request,
        Request::Latest | Request::Matching(..) | Request::LatestAllowed | Request::MinRequired
    );
    let manager = match name {
        _ if matches!(request, Request::Exact(_)) => return None,
        ".terraform-version" if !is_tfenvs => "tfenv",
        ".opentofu-version" if !is_tfenvs => "tofuenv",
        ".terragrunt-version" if !is_tfenvs => "tgenv",
        ".tfswitchrc" | ".tgswitchrc" => name.trim_start_matches('.').trim_end_matches("rc"),
        tool_versions::FILE_NAME if !request.is_system() => "asdf",
        _ => return None,
    };
    Some(
        Error::new(format!("{manager} cannot read `{request}` in {name}")).help(format!(
            "if teammates use it, run `iacup pin {tool}`, which writes the exact version"
        )),
    )
}

/// A floating pin takes a locked or installed version before a newer release, which `latest` does not suggest.
fn note_newer_release(
    Services {
        settings,
        sources,
        terminal,
        ..
    }: &Services,
    tool: &Tool,
) {
    let reader = ProjectReader::new(settings, settings.host);
    let query = Query {
        scope: Scope::Repository,
        ..Query::new(tool, &settings.cwd)
    };
    let Some(dependency) = tool_dependency(&reader, query)
        .ok()
        .filter(|it| it.pin.request.is_floating())
    else {
        return;
    };
    let Ok(Some(settled)) = selected_version(settings, &dependency, settings.host) else {
        return;
    };
    // The pin is written, whether or not the vendor can be asked.
    match choose_version(sources, &dependency, Prefer::Newest(None)) {
        Ok(newest) if newest > settled => {
            let (state, fix) = match dependency.locked() {
                Some(_) => ("is now locked", format!("iacup upgrade {tool}")),
                None => ("is installed", format!("iacup install {tool}@{newest}")),
            };
            let warning = format!(
                "{} means {tool} {settled} here, which {state}, though {newest} is published",
                dependency.pin.request
            );
            terminal
                .warn_with_help(&Error::new(warning).help(format!("`{fix}` takes the newer one")));
        }
        Ok(_) => {}
        Err(error) => terminal.step(format!(
            "{tool} {settled} runs; whether there is a newer one is not known: {}",
            error.message()
        )),
    }
}

/// Says what the new pin hides, what hides it, and which constraints refuse it.
fn warn_of_conflicts(
    Services {
        settings,
        store,
        terminal,
        ..
    }: &Services,
    tool: &Tool,
) {
    let reader = ProjectReader::new(settings, settings.host);
    if let Some(Ok(Some((hidden, _)))) = settings
        .cwd
        .parent()
        .map(|parent| reader.nearest_pin(parent, tool))
    {
        terminal.warn(format!(
            "this hides {tool} {}, {}",
            hidden.request, hidden.origin
        ));
    }
    if let Ok(Origin::Variable(name)) =
        tool_dependency(&reader, Query::new(tool, &settings.cwd)).map(|found| found.pin.origin)
    {
        terminal.warn(format!("{name} is set, and overrides this pin"));
    }
    for used in inventory(&reader, &settings.cwd, false, Scope::Repository)
        .tools()
        .filter(|used| used.tool == *tool)
    {
        used.warnings
            .iter()
            .for_each(|warning| terminal.warn(warning));
        used.conflicts
            .iter()
            .for_each(|conflict| terminal.warn(conflict.message()));
    }
    if let Err(error) = ensure_shim(store, tool) {
        terminal.warn(format!("{tool} has no shim yet: {}", error.message()));
    }
}
