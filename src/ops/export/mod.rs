//! `iacup export`.

mod image;
mod programs;
mod tarball;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use iacup_shims::base::{Error, Files, Limit, Result, TextFile, counted, shown};
use iacup_shims::model::{BuildChoice, Origin, Package, PackageName, Platform, Spec, Tool};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Query, Scope, tool_dependency};
use iacup_shims::settings::{CONFIG, Config};
use image::Image;
use programs::Programs;
use serde::Serialize;
pub use tarball::Prefix;

use super::{BuildEdit, Completed, Draft, Named, ReportPath, Services, sbom};
use crate::fetch::{FetchOptions, Fetched, WantedPackage};
use crate::plan::{
    FetchList, GapsFor, Goal, Machines, failure_of_gaps, gaps_of, inventory, missing_helm,
};
use crate::sources::Sources;
use crate::store::Stored;

pub struct Options<'a> {
    pub specs: Vec<Spec>,
    pub recursive: bool,
    pub target: Platform,
    pub prefix: Prefix,
    pub config: Option<&'a Path>,
    pub with_iacup: Option<&'a Path>,
}

pub enum Output<'a> {
    File(&'a Path),
    Stdout(&'a mut dyn Write),
}

#[derive(Default, Serialize)]
pub struct Report {
    output: Option<ReportPath>,
    packages: Vec<Named>,
}

pub fn run(
    services: &Services,
    options: Options<'_>,
    output: Output<'_>,
) -> Result<Completed<Report>> {
    let (
        Services {
            settings,
            sources,
            store,
            ..
        },
        target,
    ) = (services, options.target);
    let programs = Programs::find(services, options.with_iacup, target)?;
    let mut plan = fetch_list(sources, &options);
    let mut contents = Vec::new();
    let mut packages = BTreeMap::new();
    for Fetched { stored, .. } in plan.fetch(FetchOptions::default()) {
        match stored.as_package() {
            Some(installed) => {
                packages.insert(installed.package.clone(), stored);
            }
            None => contents.push(stored),
        }
    }
    // The same lock must give the same image, so the packages are in the order of their names.
    contents.splice(..0, packages.values().cloned());
    let mut errors = plan.errors;
    if let Some(error) = failure_of_gaps(&Files::on_disk(), settings, &plan.gaps, false) {
        errors.push(error);
    }
    // An image that lacks something would fail later, where it is harder to mend.
    if !errors.is_empty() {
        return Ok(Completed {
            report: Report::default(),
            errors,
            gaps: plan.gaps,
        });
    }

    let names: Vec<Named> = contents.iter().map(Named::from).collect();
    let image = Image {
        platform: target,
        prefix: options.prefix,
        time: settings
            .env
            .number("SOURCE_DATE_EPOCH")?
            .unwrap_or(0)
            .into(),
        config: config(services, options.config, &plan.packages, &packages)?,
        sbom: sbom::of_layer(sources, (target, &programs.iacup), &contents)?,
        contents,
        programs,
    };
    let (name, output) = match output {
        Output::File(path) => image
            .save(store, path)
            .map(|()| (shown(path), Some(ReportPath(path.to_owned()))))?,
        Output::Stdout(stdout) => image
            .write(store, stdout, Path::new("stdout"))
            .map(|()| ("the tar".to_owned(), None))?,
    };
    services.terminal.step(format!(
        "wrote {name} with {} for {target}",
        counted(names.len(), "package")
    ));
    Ok(Completed {
        report: Report {
            output,
            packages: names,
        },
        errors,
        gaps: plan.gaps,
    })
}

/// What the image must hold. It has none of this shell's variables, so they choose nothing.
fn fetch_list<'a>(sources: &'a Sources, options: &Options<'_>) -> FetchList<'a> {
    let settings = &sources.settings;
    let target = options.target;
    let reader = ProjectReader::new(settings, target);
    let mut list = FetchList::new(sources, Goal::Ship);
    list.add_specs(&reader, &options.specs, Scope::Defaults);

    if options.specs.is_empty() || options.recursive {
        let inventory = inventory(&reader, &settings.cwd, options.recursive, Scope::Defaults);
        list.gaps = gaps_of(sources, &inventory, GapsFor::OfflineUse);
        let helm = PackageName::Tool(Tool::HELM);
        if !options.specs.iter().any(|spec| spec.names(&helm))
            && let Some(warning) = missing_helm(&reader, &inventory, Scope::Defaults)
        {
            sources.terminal.warn_with_help(&warning);
        }
        list.add_roots(inventory, Machines::Listed(target));
    }

    if list.is_empty() {
        let help = if options.recursive {
            "pin a version, or name what to export"
        } else {
            "name what to export, or add --recursive"
        };
        let error = Error::new(format!("nothing here is pinned for {target}"));
        list.errors.push(error.help(help));
    }
    for tool in &list.tools {
        if let Ok(here) = tool_dependency(&reader, Query::new(tool, &settings.cwd))
            && let Origin::Variable(name) = here.pin.origin
        {
            sources.terminal.warn(format!(
                "{name} does not apply to an export; name {tool}@VERSION to choose a version"
            ));
        }
    }
    list
}

/// The image's `config.toml`: the `given` file, with defaults for the tools that it has none for.
fn config(
    services: &Services,
    given: Option<&Path>,
    planned: &[WantedPackage],
    packages: &BTreeMap<Package, Stored>,
) -> Result<String> {
    let empty = || TextFile::decode(Path::new(CONFIG), Vec::new());
    let file = given.map_or_else(empty, |path| TextFile::read(path, Limit::PIN))?;
    let mut stated = Config::default();
    stated.add_file(file.clone())?;
    let mut draft = Draft::of(file);
    if stated.provider_store.is_none()
        && packages
            .keys()
            .any(|package| package.name.as_provider().is_some())
    {
        draft.file.text.insert_str(0, "provider_store = true\n");
    }
    for tool in services.settings.config.tools() {
        let exported: Vec<&Package> = packages
            .keys()
            .filter(|package| package.name.as_tool() == Some(&tool))
            .collect();
        if services.settings.config.defines(&tool) && !stated.defines(&tool) {
            if exported.is_empty() {
                continue;
            }
            return Err(Error::new(format!(
                "{tool} is a tool of your own, and the image would not know it"
            ))
            .help(format!("give a file with its [tool.{tool}] to --config")));
        }
        let users = services
            .settings
            .config
            .defaults
            .get(&tool)
            .cloned()
            .transpose()?;
        let users = users.and_then(|entry| Some((entry.request?, entry.build)));
        let is_exported = users.as_ref().is_some_and(|(request, _)| {
            exported
                .iter()
                .any(|package| request.admits(&package.version))
        });
        // A tool that was asked for by name should run without a pin, in the version that the image has.
        let is_named = |WantedPackage { dependency, .. }: &&WantedPackage| {
            dependency.name.as_tool() == Some(&tool) && dependency.pin.origin == Origin::CommandLine
        };
        let named = planned.iter().rfind(is_named).filter(|_| !is_exported);
        let named = named.map(|named| (named.version.to_string(), named.dependency.build));
        let default: Option<(String, BuildChoice)> =
            named.or(users.map(|(request, build)| (request.to_string(), build)));
        if let Some((request, build)) = default.filter(|_| !stated.defaults.contains_key(&tool)) {
            draft.set_entry("defaults", &tool, Some(&request), BuildEdit::Set(build))?;
        }
    }
    Ok(draft.file.text)
}
