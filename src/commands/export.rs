//! `iacup export`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;

use iacup_shims::config::Config;
use iacup_shims::home::{Installed, Package, Product};
use iacup_shims::pins::{BuildChoice, Origin, Search};
use iacup_shims::resolve::Purpose;
use iacup_shims::text::{Limit, TextFile, shown};
use iacup_shims::{Error, Result};
use serde_json::json;

use super::{Failures, counted, summaries};
use crate::cli::{Export, Spec};
use crate::export::{Image, Programs};
use crate::install::{Batch, Options};
use crate::manager::Manager;
use crate::project::Survey;
use crate::project::edit::{BuildEdit, Draft};
use crate::terminal::{Results, print_json};
use crate::{concurrent, files};

/// The context's platform is the image's.
pub fn run(manager: &Manager, arguments: &Export, json: bool) -> Result<Failures> {
    let (context, platform) = (&manager.context, manager.context.host);
    let output = output(&arguments.output, json)?;
    let search = Search::new(context);
    let specs = Spec::parse_all(&arguments.specs, &context.config)?;
    let programs = Programs::find(manager, arguments.with_iacup.as_deref(), platform)?;
    let mut batch = manager.batch_of_specs(&search, &specs, platform);
    if specs.is_empty() || arguments.recursive {
        let survey = Survey::of(&search, &context.cwd, arguments.recursive, Purpose::Run);
        batch.errors.extend(survey.problems());
        batch.add(manager.batch_to_ship(&search, &survey.directories, platform));
    }
    if batch.is_empty() {
        return Err(Error::new(format!("nothing here is pinned for {platform}"))
            .help("name what to export, or add --recursive"));
    }

    let tools = concurrent::map(&batch.tools, |demand| {
        manager
            .version_to_ship(demand)?
            .map(|version| manager.install_tool(demand, &version, Options::default()))
            .transpose()
    });
    let providers = concurrent::map(&batch.providers, |(want, engine)| {
        let version = manager.fixed_or_newest_provider(want, engine)?;
        manager.install_provider(want, &version, engine, Options::default()).map(Some)
    });
    let (mut packages, mut failures) = (BTreeMap::<Package, Installed>::new(), batch.errors.clone());
    for outcome in tools.into_iter().chain(providers) {
        match outcome {
            Ok(outcome) => {
                packages.extend(outcome.map(|outcome| (outcome.installed.package.clone(), outcome.installed)))
            }
            Err(error) => failures.push(error),
        }
    }
    // An image that lacks something would fail later, and farther away.
    if !failures.is_empty() {
        return if json { report(None, &[], failures) } else { Ok(failures) };
    }

    let image = Image {
        platform,
        prefix: arguments.prefix.clone(),
        time: context.env.number("SOURCE_DATE_EPOCH")?.unwrap_or(0).into(),
        config: config(manager, arguments.config.as_deref(), &batch, &packages)?,
        packages: packages.into_values().collect(),
        programs,
    };
    let name = match output {
        Some(path) => image.save(path).map(|()| shown(path))?,
        None => image.write(Results, Path::new("stdout")).map(|()| "the tar".to_owned())?,
    };
    manager.terminal.step(format!("wrote {name} with {} for {platform}", counted(image.packages.len(), "package")));
    if json { report(output, &image.packages, failures) } else { Ok(failures) }
}

/// `None` for stdout. It is checked before anything is downloaded.
fn output(path: &Path, json: bool) -> Result<Option<&Path>> {
    if path != Path::new("-") {
        let to_pipe = |error: Error| error.help("`--output -` writes to stdout");
        return files::refuse_special(path).map(|()| Some(path)).map_err(to_pipe);
    }
    let obstacle = match (json, io::stdout().is_terminal()) {
        (true, _) => "takes the report of --json",
        (_, true) => "is a terminal",
        _ => return Ok(None),
    };
    Err(Error::new(format!("the tar cannot go to stdout, which {obstacle}")).help("give --output a file").misuse())
}

fn report(output: Option<&Path>, packages: &[Installed], failures: Failures) -> Result<Failures> {
    let describe = |Installed { package, .. }: &Installed| json!({ "name": package.product.to_string(), "version": package.version, "platform": package.platform });
    print_json(&json!({
        "output": output.map(Path::to_string_lossy),
        "packages": packages.iter().map(describe).collect::<Vec<_>>(),
        "errors": summaries(&failures),
    }))?;
    Ok(failures)
}

/// The image's `config.toml`: the `given` file, with defaults for the tools that it has none for.
fn config(
    manager: &Manager,
    given: Option<&Path>,
    batch: &Batch,
    packages: &BTreeMap<Package, Installed>,
) -> Result<String> {
    let file = given.map_or_else(
        || TextFile::decode(Path::new("config.toml"), Vec::new()),
        |path| TextFile::read(path, Limit::PIN),
    )?;
    let mut stated = Config::default();
    stated.add_file(file.clone())?;
    let mut draft = Draft::of(file);
    if stated.provider_store.is_none() && packages.keys().any(|package| matches!(package.product, Product::Provider(_)))
    {
        draft.file.text.insert_str(0, "provider_store = true\n");
    }
    for tool in manager.context.config.tools() {
        let exported: Vec<&Package> =
            packages.keys().filter(|package| package.product == Product::Tool(tool.clone())).collect();
        if stated.tool(tool.name()).is_err() {
            if exported.is_empty() {
                continue;
            }
            return Err(Error::new(format!("{tool} is a tool of your own, and the image would not know it"))
                .help(format!("give a file with its [tool.{tool}] to --config")));
        }
        let users = manager
            .context
            .config
            .defaults
            .get(&tool)
            .cloned()
            .transpose()?
            .and_then(|entry| Some((entry.request?, entry.build)));
        let is_exported =
            users.as_ref().is_some_and(|(request, _)| exported.iter().any(|package| request.admits(&package.version)));
        // A tool that was asked for by name should run without a pin, in the version that the image has.
        let named = batch
            .tools
            .iter()
            .rfind(|demand| demand.tool == tool && demand.pin.origin == Origin::CommandLine)
            .filter(|_| !is_exported);
        let named = named.and_then(|demand| {
            Some((exported.iter().rfind(|package| demand.admits(&package.version))?.version.to_string(), demand.build))
        });
        let default: Option<(String, BuildChoice)> =
            named.or(users.map(|(request, build)| (request.to_string(), build)));
        if let Some((request, build)) = default.filter(|_| !stated.defaults.contains_key(&tool)) {
            draft.set_entry("defaults", &tool, Some(&request), BuildEdit::Set(build))?;
        }
    }
    Ok(draft.file.text)
}
