//! `iacup pin`.

use std::path::{Path, PathBuf};

use iacup_shims::home::Product;
use iacup_shims::pins::{BuildChoice, MANIFEST, Origin, PinFormat, Search};
use iacup_shims::provider::Source;
use iacup_shims::resolve::{Demand, Purpose, Query};
use iacup_shims::text::shown;
use iacup_shims::tool::Tool;
use iacup_shims::version::Request;
use iacup_shims::{Error, Result, real_path};
use serde_json::json;

use super::{Failures, summaries};
use crate::cli::{Build, Pin, Spec};
use crate::locking;
use crate::manager::Manager;
use crate::project::Survey;
use crate::project::edit::{BuildEdit, Draft};
use crate::providers::Want;
use crate::providers::constraint::ProviderConstraint;
use crate::store::projects::Scope;
use crate::terminal::print_json;

pub fn build_edit(flags: &Build) -> BuildEdit {
    match flags.emulate || flags.arch.is_some() || flags.native {
        true => BuildEdit::Set(BuildChoice { emulate: flags.emulate, arch: flags.arch }),
        false => BuildEdit::Keep,
    }
}

struct Pinned {
    product: Product,
    request: String,
    file: PathBuf,
}

/// The files of one `pin`, which are saved together.
#[derive(Default)]
struct Drafts(Vec<Draft>);

impl Drafts {
    fn open(&mut self, path: &Path, dir: &Path) -> Result<&mut Draft> {
        if let Some(target) = real_path(path).filter(|target| path.is_symlink() && !target.starts_with(dir)) {
            return Err(Error::new(format!(
                "{} is a link to {}, outside this directory",
                shown(path),
                target.display()
            ))
            .help("run `iacup pin` there to change it for all who share it, or remove the link first"));
        }
        let index = self.0.iter().position(|draft| draft.path() == path).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push(Draft::open(path)?);
        }
        Ok(&mut self.0[index])
    }
}

pub fn run(manager: &Manager, arguments: &Pin, json: bool) -> Result<Failures> {
    let context = &manager.context;
    let specs = Spec::parse_distinct(&arguments.specs, &context.config)?;
    let search = Search::new(context);
    let _lock = manager.store.lock_for_editing(&locking::lock_path(&search, &context.cwd));
    // A manifest that cannot be read, perhaps because it is a newer iacup's, is left alone.
    search.manifest_in(&context.cwd)?;
    let (mut drafts, mut pinned) = (Drafts::default(), Vec::new());
    for spec in specs {
        pinned.push(match spec {
            Spec::Tool(tool, request) => {
                pin_tool(manager, &search, &mut drafts, tool, request, build_edit(&arguments.build))?
            }
            Spec::Provider(source, request) => pin_provider(manager, &search, &mut drafts, &source, request)?,
        });
    }

    let saved = drafts.0.iter().try_for_each(Draft::save).map_err(|error| vec![error]);
    let mut failures = saved.and_then(|()| update_lock(manager, &pinned)).err().unwrap_or_default();
    if failures.is_empty() {
        manager.store.remember_project(&context.cwd, Scope::Alone);
    } else {
        failures.extend(drafts.0.iter().filter_map(|draft| draft.restore().err()));
        pinned.clear();
        manager.terminal.step("nothing was pinned");
    }
    for Pinned { product, request, file } in &pinned {
        manager.terminal.step(format!("pinned {product} {request} in {}", shown(file)));
        if let Product::Tool(tool) = product {
            mention_surroundings(manager, tool);
        }
    }
    if json {
        let describe = |pin: &Pinned| json!({ "name": pin.product.to_string(), "request": pin.request, "file": pin.file.to_string_lossy() });
        print_json(
            &json!({ "pinned": pinned.iter().map(describe).collect::<Vec<_>>(), "errors": summaries(&failures) }),
        )?;
    }
    Ok(failures)
}

fn pin_tool(
    manager: &Manager,
    search: &Search<'_>,
    drafts: &mut Drafts,
    tool: Tool,
    request: Option<Request>,
    build: BuildEdit,
) -> Result<Pinned> {
    let dir = &manager.context.cwd;
    let request = match request {
        Some(request) => request,
        None => Request::Exact(manager.version_of(&manager.demand_of_spec(search, Query::new(&tool, dir))?)?),
    };
    let text = request.to_string();
    let manifest = dir.join(MANIFEST);
    let (format, file) = file_for(search, dir, &tool, &request).unwrap_or((PinFormat::Manifest, manifest.clone()));
    match format {
        PinFormat::Manifest => drafts.open(&file, dir)?.set_entry("tools", &tool, Some(&text), build)?,
        PinFormat::VersionFile => drafts.open(&file, dir)?.set_only_value(&text),
        PinFormat::ToolVersions => drafts.open(&file, dir)?.set_in_tool_versions(&tool, &text),
        PinFormat::Mise => drafts.open(&file, dir)?.set_in_mise(&tool, &text)?,
    }
    let has_options = matches!(build, BuildEdit::Set(choice) if choice != BuildChoice::default() || manifest.exists());
    if format != PinFormat::Manifest && has_options {
        drafts.open(&manifest, dir)?.set_entry("tools", &tool, None, build)?;
    }
    Ok(Pinned { product: Product::Tool(tool), request: text, file })
}

fn pin_provider(
    manager: &Manager,
    search: &Search<'_>,
    drafts: &mut Drafts,
    source: &Source,
    request: Option<ProviderConstraint>,
) -> Result<Pinned> {
    let dir = &manager.context.cwd;
    let (want, engine) = manager.want_of_spec(search, source, request.as_ref(), manager.context.host)?;
    let text = match request {
        Some(constraint) => Want { constraint, ..want.clone() }.request(),
        None => manager.settle_provider(&want, &engine)?.to_string(),
    };
    let is_same = |key: &str| key.parse::<Source>().is_ok_and(|other| other.for_engine(&engine.tool) == want.address);
    drafts.open(&dir.join(MANIFEST), dir)?.set_provider(is_same, &source.to_string(), &text)?;
    if !engine.is_legacy() {
        manager.terminal.warn("from Terraform 0.14 on, providers are pinned by .terraform.lock.hcl alone; this pin only fills the store and images");
        manager.terminal.step(format!("to move the lock file, run `iacup lock --upgrade {source}@{text}`"));
    }
    Ok(Pinned { product: want.product(), request: text, file: dir.join(MANIFEST) })
}

/// The file here that pins the tool, else one that pins others, so that teammates on another manager see the change.
fn file_for(search: &Search<'_>, dir: &Path, tool: &Tool, request: &Request) -> Option<(PinFormat, PathBuf)> {
    let files = search.files_in(dir, tool);
    let pins_it = |(format, path): &&(PinFormat, PathBuf)| !matches!(search.read_pin(*format, path, tool), Ok(None));
    let is_shared = |(_, path): &&(PinFormat, PathBuf)| !path.to_string_lossy().ends_with(".local.toml");
    let found = files.iter().find(pins_it).or_else(|| files.iter().find(is_shared))?;
    // asdf and mise could not read a constraint or a keyword of tfenv's.
    let is_plain = matches!(request, Request::Exact(_) | Request::Prefix(_) | Request::Latest | Request::System);
    (is_plain || !matches!(found.0, PinFormat::Mise | PinFormat::ToolVersions)).then(|| found.clone())
}

fn update_lock(manager: &Manager, pinned: &[Pinned]) -> Result<(), Failures> {
    let (search, dir) = (Search::new(&manager.context), &manager.context.cwd);
    if search.lock_path(dir).is_none() {
        return Ok(());
    }
    search.lock(dir).map_err(|error| vec![error])?;
    let options =
        locking::Options { only: Some(pinned.iter().map(|pin| pin.product.clone()).collect()), ..Default::default() };
    let mut survey = Survey::of(&search, dir, true, Purpose::Lock);
    // Only the directories that take a version from here are this command's business.
    survey.directories.retain(|directory| {
        pinned.iter().any(|pin| match &pin.product {
            Product::Tool(tool) => {
                matches!(search.nearest_pin(&directory.path, tool), Ok(Some((_, from))) if from == dir)
            }
            Product::Provider(_) => true,
        })
    });
    let plan = manager.plan_locks(&search, &survey, &options);
    if !plan.errors.is_empty() {
        return Err(plan.errors);
    }
    plan.changes.iter().try_for_each(|change| super::lock::apply(manager, change)).map_err(|error| vec![error])
}

/// Says what the new pin hides, what hides it, and what it conflicts with.
fn mention_surroundings(manager: &Manager, tool: &Tool) {
    let (context, terminal) = (&manager.context, &manager.terminal);
    let search = Search::new(context);
    if let Some(Ok(Some((hidden, _)))) = context.cwd.parent().map(|parent| search.nearest_pin(parent, tool)) {
        terminal.warn(format!("this hides {tool} {}, {}", hidden.request, hidden.origin));
    }
    if let Ok(Origin::Variable(name)) =
        Demand::find(&search, Query::new(tool, &context.cwd)).map(|demand| demand.pin.origin)
    {
        terminal.warn(format!("{name} is set, and overrides this pin"));
    }
    for need in Survey::of(&search, &context.cwd, false, Purpose::Lock).needs().filter(|need| need.tool == *tool) {
        need.warnings
            .iter()
            .map(String::as_str)
            .chain(need.conflicts.iter().map(Error::message))
            .for_each(|text| terminal.warn(text));
    }
    if let Err(error) = manager.store.ensure_shim(tool) {
        terminal.warn(format!("{tool} has no shim yet: {}", error.message()));
    }
}
