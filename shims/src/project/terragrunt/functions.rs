//! The terragrunt functions that people find files and build text with. None of them runs a program.

use std::path::{Component, Path};
use std::rc::Rc;

use hcl_edit::expr::FuncCall;

use super::evaluate::{Evaluator, Scoped, exposed};
use super::{ConfigFile, UNIT_FILES};
use crate::base::Limit;
use crate::base::hcl::{self, Value};
use crate::project::folders::repository_root;

pub fn call(evaluator: &Evaluator<'_>, file: &Rc<ConfigFile>, call: &FuncCall) -> Option<Scoped> {
    let value = |index: usize| evaluator.expression(file, call.args.get(index)?);
    let argument = |index: usize| evaluator.text_of(file, call.args.get(index)?);
    let path = |path: &Path| {
        path.to_str().map(|text| {
            if cfg!(windows) {
                text.replace('\\', "/")
            } else {
                text.to_owned()
            }
        })
    };
    let files = &evaluator.files;
    let dir = &file.terragrunt_dir;
    let read = || {
        let found = files.real_path(&file.folder().join(argument(0)?))?;
        evaluator.files_read.borrow_mut().insert(found.clone());
        Some(files.read_text(&found, Limit::LOCK).ok()?.text)
    };
    // In an included file that is its own folder. In the unit's file it is that of the include, by label if it has several.
    let included_dir = || match &evaluator.includes[..] {
        includes if includes.is_empty() || file.folder() != evaluator.dir => {
            Some(file.folder().to_owned())
        }
        [(_, only)] => Some(only.folder().to_owned()),
        several => Some(
            several
                .iter()
                .find(|(label, _)| Some(label) == argument(0).as_ref())?
                .1
                .folder()
                .to_owned(),
        ),
    };
    let text = match (call.name.name.as_str(), call.args.len()) {
        ("find_in_parent_folders", count) => {
            let name = if count == 0 {
                UNIT_FILES[0].to_owned()
            } else {
                argument(0)?
            };
            let found = dir
                .ancestors()
                .skip(1)
                .map(|dir| dir.join(&name))
                .find(|path| files.exists(path));
            found.map_or_else(|| argument(1), |found| path(&found))?
        }
        ("get_terragrunt_dir", 0) => path(dir)?,
        ("get_original_terragrunt_dir", 0) => path(evaluator.dir)?,
        ("get_parent_terragrunt_dir", _) => path(&included_dir()?)?,
        ("path_relative_to_include", _) => relative(&included_dir()?, dir)?,
        ("path_relative_from_include", _) => relative(dir, &included_dir()?)?,
        ("get_repo_root", 0) => path(repository_root(dir)?)?,
        ("get_path_to_repo_root", 0) => relative(dir, repository_root(dir)?)?,
        ("get_path_from_repo_root", 0) => relative(repository_root(dir)?, dir)?,
        ("dirname", 1) => path(Path::new(&argument(0)?).parent()?)?,
        ("basename", 1) => Path::new(&argument(0)?).file_name()?.to_str()?.to_owned(),
        ("get_env", _) => evaluator
            .env
            .text(&argument(0)?)
            .ok()?
            .map(str::to_owned)
            .or_else(|| argument(1))?,
        ("file", 1) => read()?,
        ("fileexists", 1) => {
            let path = file.folder().join(argument(0)?);
            files.is_file(&path).to_string()
        }
        ("templatefile", 2) => {
            // The parser recurses, and nothing has measured this text's nesting.
            let text = read().filter(|text| hcl::is_shallow_template(text))?;
            let template = hcl_edit::parser::parse_template(&text).ok()?;
            let outer = evaluator.template_variables.replace(value(1));
            let filled = evaluator.template(file, template.iter());
            evaluator.template_variables.replace(outer);
            filled
        }
        ("trimspace", 1) => argument(0)?.trim().to_owned(),
        ("chomp", 1) => argument(0)?.trim_end_matches(['\r', '\n']).to_owned(),
        ("lower", 1) => argument(0)?.to_lowercase(),
        ("tobool" | "tostring", 1) => argument(0)?,
        ("format", count) => {
            let pattern = argument(0).filter(|text| text.matches('%').count() == count - 1)?;
            (1..count).try_fold(pattern, |text, index| {
                text.contains("%s")
                    .then_some(text.replacen("%s", &argument(index)?, 1))
            })?
        }
        ("read_terragrunt_config", _) => {
            let Some(found) = files.real_path(&file.folder().join(argument(0)?)) else {
                return value(1);
            };
            evaluator.files_read.borrow_mut().insert(found.clone());
            let config = ConfigFile::read(files, &found, found.parent()?).ok()?;
            return Some(exposed(&config));
        }
        // An argument that iacup cannot evaluate may well succeed for terragrunt, so the next is not tried.
        ("try", _) => return value(0),
        _ => return None,
    };
    Some(Scoped(file.clone(), Value::Text(text)))
}

/// The path that leads `from` one folder `to` another.
fn relative(from: &Path, to: &Path) -> Option<String> {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(left, right)| left == right)
        .count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up
        .chain(to.components().skip(shared))
        .map(|part| part.as_os_str().to_str());
    let parts: Vec<&str> = parts.collect::<Option<_>>()?;
    Some(if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    })
}
