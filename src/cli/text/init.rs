//! What `iacup init` found, and what it wrote.

use std::collections::BTreeMap;

use iacup_shims::base::{Result, printable, shown};

use super::{Text, diffs, first_few};
use crate::cli::stdout::print;
use crate::cli::table::Table;
use crate::ops::init::{Found, Pinned, Report};
use crate::sys::Terminal;

impl Text for Report {
    fn print(&self, terminal: &Terminal) -> Result<()> {
        let mut lines: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for Found {
            name,
            version,
            place,
            directory,
            usable,
            ..
        } in &self.found
        {
            lines
                .entry((name, place, version, usable))
                .or_default()
                .push(shown(&directory.0));
        }
        let mut table = Table::new(&["NAME", "VERSION", "STATED AT", "FOR"]);
        for ((name, place, version, usable), directories) in lines {
            let scope = if *usable {
                first_few(directories.iter())
            } else {
                "(names no one version)".to_owned()
            };
            table.row([name.to_string(), version.clone(), place.to_string(), scope]);
        }
        let (pin, list) = if self.written {
            ("pinned", "added to")
        } else {
            ("would pin", "would add to")
        };
        let describe =
            |Pinned {
                 name,
                 request,
                 file,
             }: &Pinned| format!("{pin} {name} {request} in {}", shown(&file.0));
        let lists = [
            ("platforms", &self.platforms),
            ("exclude", &self.exclude),
            ("allow_gaps", &self.allow_gaps),
            ("manage", &self.manage),
        ];
        let lists = lists
            .iter()
            .filter(|(_, items)| !items.is_empty() && !self.files.is_empty());
        let done = self
            .pinned
            .iter()
            .map(describe)
            .chain(lists.map(|(key, it)| format!("{list} `{key}`: {}", first_few(it.iter()))));
        let found = if table.is_empty() {
            "no file states a version\n".to_owned()
        } else {
            table.render()
        };
        let mut parts = vec![
            found,
            diffs(&self.files),
            done.map(|line| format!("{}\n", printable(&line))).collect(),
        ];
        parts.retain(|part| !part.is_empty());
        print(parts.join("\n"))?;
        if self.files.is_empty() {
            terminal.step("nothing to change");
        }
        Ok(())
    }
}
