//! `aqua.yaml`, with the files that it imports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use iacup_shims::base::{Error, Result};
use iacup_shims::project::mise;

use super::{StatementKind, Statements, at, has_stem, is_yaml, read_yaml};
use crate::plan::walk::{Met, Walk};
use crate::sys::files;

pub fn is_configuration(path: &Path) -> bool {
    is_yaml(path) && has_stem(path, &["aqua", ".aqua"])
}

pub fn read(found: &mut Statements<'_>, path: &Path) -> Result<()> {
    let is_own_folder = |dir: &&Path| dir.ends_with("aqua") || dir.ends_with(".aqua");
    let scope = path
        .ancestors()
        .skip(1)
        .find(|dir| !is_own_folder(dir) || *dir == found.top)
        .unwrap_or(found.top)
        .to_owned();
    let (mut pending, mut seen) = (vec![path.to_owned()], BTreeSet::new());
    while let Some(path) = pending.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let dir = path.parent().unwrap_or(&scope);
        for document in read_yaml(&path)? {
            let packages = document.items_at("packages");
            let imports = packages
                .iter()
                .filter_map(|package| package.text_at("import"))
                .map(str::to_owned);
            for pattern in imports.chain(
                document
                    .text_at("import_dir")
                    .map(|dir| format!("{dir}/*.{{yaml,yml}}")),
            ) {
                pending.extend(
                    matching(found, dir, &pattern)
                        .map_err(|error| error.at(at(&path, document.line)))?,
                );
            }
            for (name, package) in packages.iter().filter_map(|it| Some((it.get("name")?, it))) {
                let text = name.text().unwrap_or_default();
                let (text, version) = match text.split_once('@') {
                    Some((text, version)) => (text, Some((version, name.line))),
                    None => (
                        text,
                        package
                            .get("version")
                            .or(package.get("version_expr"))
                            .and_then(|it| Some((it.text()?, it.line))),
                    ),
                };
                let tools = found.settings.config.tools();
                let tool = tools
                    .iter()
                    .find(|tool| mise::names_tool(&format!("aqua:{text}"), tool));
                if let Some((tool, (version, line))) = tool.zip(version) {
                    // Kustomize's tags are `kustomize/v5.4.3`.
                    let version = version.strip_prefix(&format!("{tool}/")).unwrap_or(version);
                    found.add(
                        tool.name(),
                        version,
                        at(&path, line),
                        StatementKind::Aqua,
                        &scope,
                    );
                }
            }
        }
    }
    Ok(())
}

/// The files of the repository that `pattern` names from `dir`.
fn matching(found: &Statements<'_>, dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let plain = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    let (folder, rest) = pattern.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
    let glob = GlobBuilder::new(rest).literal_separator(true).build();
    let glob = glob
        .map_err(|cause| Error::new(format!("`import`: {cause}")).help("correct it"))?
        .compile_matcher();
    let Some(folder) = found.folder(dir, folder) else {
        return Ok(Vec::new());
    };
    let walk = Walk::new(&found.files, &found.git, &found.settings.env, &folder);
    let paths = walk.filter_map(Met::into_path);
    Ok(paths
        .filter(|path| {
            path.is_file()
                && path
                    .strip_prefix(&folder)
                    .is_ok_and(|it| glob.is_match(files::slashed(it)))
        })
        .collect())
}
