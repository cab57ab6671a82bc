//! `iacup lock`.

use iacup_shims::pins::Search;
use iacup_shims::resolve::Purpose;
use iacup_shims::text::shown;
use iacup_shims::{Error, Result};
use serde_json::json;

use super::{Failures, platforms, summaries};
use crate::cli::{Lock, Spec};
use crate::files;
use crate::locking::{self, Change};
use crate::manager::Manager;
use crate::project::Survey;
use crate::store::projects::Scope;
use crate::terminal::{Table, print, print_json};

pub fn run(manager: &Manager, arguments: &Lock, json: bool) -> Result<Failures> {
    let context = &manager.context;
    let options = locking::Options {
        platforms: platforms(&arguments.platforms)?,
        upgrade: arguments.upgrade.as_ref().map(|specs| Spec::parse_all(specs, &context.config)).transpose()?,
        prune_below: arguments.recursive.then(|| context.cwd.clone()),
        check: arguments.check,
        only: None,
        writes: !arguments.check && !arguments.dry_run,
    };
    let writes = options.writes;
    let search = Search::new(context);
    let _lock = writes.then(|| manager.store.lock_for_editing(&locking::lock_path(&search, &context.cwd)));
    // Whoever held that lock may have written the file since it was looked for.
    let search = Search::new(context);
    let survey = Survey::of(&search, &context.cwd, arguments.recursive, Purpose::Lock);
    let plan = manager.plan_locks(&search, &survey, &options);
    let mut failures = [survey.problems(), plan.errors].concat();
    // A mistyped name would otherwise pass for an upgrade with nothing to do.
    for spec in options.upgrade.iter().flatten().filter(|_| failures.is_empty()) {
        if !plan.products.iter().any(|product| spec.names(product)) {
            manager.terminal.warn(format!("nothing here uses {}, so it is not upgraded", spec.name()));
        }
    }

    if writes {
        manager.store.remember_project(&context.cwd, Scope::of(arguments.recursive));
    }
    let mut table = Table::new(&[]);
    for change in &plan.changes {
        if writes {
            failures.extend(apply(manager, change).err());
        } else if arguments.check {
            let error =
                change.details.iter().fold(Error::new(format!("{} is out of date", shown(&change.path))), Error::note);
            failures.push(error.help(format!(
                "run `iacup lock{}`, and commit the result",
                if arguments.recursive { " --recursive" } else { "" }
            )));
        } else {
            table.text(&format!("would update {}", shown(&change.path)));
            change.details.iter().for_each(|detail| table.text(&format!("  {detail}")));
        }
    }
    if plan.changes.is_empty() && failures.is_empty() {
        let any = survey.needs().next().is_some() || survey.directories.iter().any(|directory| directory.is_module);
        manager.terminal.step(if any {
            "the locks are up to date"
        } else {
            "nothing is pinned here; --recursive looks below too"
        });
    }
    if json {
        let describe = |change: &Change| json!({ "file": change.path.to_string_lossy(), "details": change.details });
        let changes: Vec<_> = plan.changes.iter().map(describe).collect();
        print_json(&json!({ "written": writes, "changes": changes, "errors": summaries(&failures) }))?;
    } else if !table.is_empty() {
        print(table.render().trim_start())?;
    }
    Ok(failures)
}

pub fn apply(manager: &Manager, change: &Change) -> Result<()> {
    files::replace(&change.path, &change.contents)?;
    manager.terminal.step(format!("updated {}", shown(&change.path)));
    change.details.iter().for_each(|detail| manager.terminal.step(format!("  {detail}")));
    Ok(())
}
