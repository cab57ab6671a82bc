//! `iacup which`.

use iacup_shims::pins::Search;
use iacup_shims::resolve::{Choice, Demand, Query};
use iacup_shims::{Error, Result};
use serde_json::json;

use super::list::describe;
use crate::cli::{Spec, Which};
use crate::install::Options;
use crate::manager::Manager;
use crate::store::projects::Scope;
use crate::terminal::{print, print_json};

pub fn run(manager: &Manager, arguments: &Which, json: bool) -> Result<()> {
    let context = &manager.context;
    let search = Search::new(context);
    let missing =
        |what: String| Error::new(format!("{what} is not installed")).help("add --install, or run `iacup install`");
    let choice = match Spec::parse(&arguments.spec, &context.config)? {
        Spec::Tool(tool, request) => {
            let demand = Demand::find(&search, Query { request, ..Query::new(&tool, &context.cwd) })?;
            match if arguments.install { manager.provide(&demand, false)? } else { demand.choose(context)? } {
                Choice::Missing(version) => return Err(demand.explain(missing(format!("{tool} {version}")))),
                Choice::Unsettled => return Err(demand.explain(missing(demand.key.to_string()))),
                found => found,
            }
        }
        Spec::Provider(source, request) => {
            let (want, engine) = manager.want_of_spec(&search, &source, request.as_ref(), context.host)?;
            if !arguments.install && want.installed(context, engine.platform).is_none() {
                return Err(missing(
                    want.version
                        .as_ref()
                        .map_or(want.key().to_string(), |version| format!("{} {version}", want.address)),
                ));
            }
            let version = manager.settle_provider(&want, &engine)?;
            Choice::Installed(manager.install_provider(&want, &version, &engine, Options::default())?.installed)
        }
    };
    if arguments.install {
        manager.store.remember_project(&context.cwd, Scope::Alone);
    }
    let (path, described) = match choice {
        Choice::Installed(installed) => (installed.path(), describe(&installed)),
        Choice::OnPath(path) => (path.clone(), json!({ "kind": "system", "path": path.to_string_lossy() })),
        Choice::Missing(_) | Choice::Unsettled => return Err(missing(arguments.spec.clone())),
    };
    // The path is for another program to use, so its bytes go out as they are.
    if json { print_json(&described) } else { print([path.as_os_str().as_encoded_bytes(), b"\n"].concat()) }
}
