//! The terragrunt functions that people find files and build text with. None runs a program.
//!
//! A function evaluates its own arguments, and only those that it needs. It gives `None` if one of
//! those is not known.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use hcl_edit::expr::{FuncArgs, FuncCall};

use super::config_file::{ConfigFile, UNIT_FILES};
use super::evaluate::{Evaluator, Scoped};
use crate::base::{Limit, hcl};
use crate::project::folders::repository_root;

/// Evaluates a call that is written in `file`.
pub fn call(evaluator: &Evaluator<'_>, file: &Rc<ConfigFile>, call: &FuncCall) -> Option<Scoped> {
    let function = Function {
        evaluator,
        file,
        arguments: &call.args,
    };
    match call.name.name.as_str() {
        // An argument that iacup cannot evaluate may well succeed for terragrunt, so the next is
        // not tried.
        "try" => function.value(0),
        name if evaluator.module_variables.is_some() => {
            let text = function.text_function(name)?;
            Some(Scoped::text(file, text))
        }
        "read_terragrunt_config" => function.read_terragrunt_config(),
        name => {
            let text = function.terragrunt_function(name)?;
            Some(Scoped::text(file, text))
        }
    }
}

/// A function that is being called.
struct Function<'a> {
    evaluator: &'a Evaluator<'a>,
    /// The file that the call is written in.
    file: &'a Rc<ConfigFile>,
    arguments: &'a FuncArgs,
}

impl Function<'_> {
    /// Evaluates a function whose result is a text, by its name and its number of arguments.
    fn terragrunt_function(&self, name: &str) -> Option<String> {
        let dir = &self.file.terragrunt_dir;
        match (name, self.arguments.len()) {
            // Paths.
            ("find_in_parent_folders", _) => self.find_in_parent_folders(),
            ("get_terragrunt_dir", 0) => path_text(dir),
            ("get_original_terragrunt_dir", 0) => path_text(self.evaluator.dir),
            ("get_parent_terragrunt_dir", _) => path_text(self.included_dir()?),
            ("path_relative_to_include", _) => relative_path(self.included_dir()?, dir),
            ("path_relative_from_include", _) => relative_path(dir, self.included_dir()?),
            ("get_repo_root", 0) => path_text(repository_root(dir)?),
            ("get_path_to_repo_root", 0) => relative_path(dir, repository_root(dir)?),
            ("get_path_from_repo_root", 0) => relative_path(repository_root(dir)?, dir),
            ("dirname", 1) => self.dirname(),
            ("basename", 1) => self.basename(),

            // Files and the environment.
            ("get_env", _) => self.get_env(),
            ("file", 1) => self.file_contents(),
            ("fileexists", 1) => self.fileexists(),
            ("templatefile", 2) => self.templatefile(),

            _ => self.text_function(name),
        }
    }

    /// Evaluates a function that makes a text of others, and is the same in Terraform.
    fn text_function(&self, name: &str) -> Option<String> {
        match (name, self.arguments.len()) {
            ("trimspace", 1) => Some(self.text(0)?.trim().to_owned()),
            ("chomp", 1) => Some(self.text(0)?.trim_end_matches(['\r', '\n']).to_owned()),
            ("lower", 1) => Some(self.text(0)?.to_lowercase()),
            ("tobool" | "tostring", 1) => self.text(0),
            ("format", _) => self.format(),
            _ => None,
        }
    }

    /// The value of the argument at `index`.
    fn value(&self, index: usize) -> Option<Scoped> {
        let argument = self.arguments.get(index)?;
        self.evaluator.expression(self.file, argument)
    }

    /// The text of the argument at `index`, if all of it is known.
    fn text(&self, index: usize) -> Option<String> {
        let argument = self.arguments.get(index)?;
        self.evaluator.text_of(self.file, argument)
    }

    /// The argument at `index`, as a path from the folder of the calling file.
    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.file.folder().join(self.text(index)?))
    }

    /// The folder of the included file that a function such as `path_relative_to_include` means.
    ///
    /// In an included file, that is its own folder. In the unit's file it is the folder of the
    /// include, which the first argument names by its label if there are several.
    fn included_dir(&self) -> Option<&Path> {
        let includes = self.evaluator.includes.as_slice();
        if includes.is_empty() || self.file.folder() != self.evaluator.dir {
            return Some(self.file.folder());
        }
        let include = match includes {
            [only] => only,
            several => several
                .iter()
                .find(|include| self.text(0).as_ref() == Some(&include.label))?,
        };
        Some(include.file.folder())
    }

    /// `find_in_parent_folders([name [, fallback]])`
    fn find_in_parent_folders(&self) -> Option<String> {
        let name = if self.arguments.is_empty() {
            UNIT_FILES[0].to_owned()
        } else {
            self.text(0)?
        };

        for parent in self.file.terragrunt_dir.ancestors().skip(1) {
            let path = parent.join(&name);
            if self.evaluator.files.exists(&path) {
                return path_text(&path);
            }
        }
        self.text(1)
    }

    /// `dirname(path)`
    fn dirname(&self) -> Option<String> {
        let path = self.text(0)?;
        path_text(Path::new(&path).parent()?)
    }

    /// `basename(path)`
    fn basename(&self) -> Option<String> {
        let path = self.text(0)?;
        let name = Path::new(&path).file_name()?.to_str()?;
        Some(name.to_owned())
    }

    /// `get_env(name [, default])`
    fn get_env(&self) -> Option<String> {
        let name = self.text(0)?;
        self.evaluator.note_variable_read();
        match self.evaluator.env.text(&name).ok()? {
            Some(value) => Some(value.to_owned()),
            None if self.arguments.len() == 1 => {
                self.evaluator.note_unset_variable(name);
                None
            }
            None => self.text(1),
        }
    }

    /// `file(path)`
    fn file_contents(&self) -> Option<String> {
        let files = &self.evaluator.files;
        let path = files.real_path(&self.path(0)?)?;
        self.evaluator.note_file_read(&path);

        let contents = files.read_text(&path, Limit::LOCK).ok()?;
        Some(contents.text)
    }

    /// `fileexists(path)`
    fn fileexists(&self) -> Option<String> {
        let exists = self.evaluator.files.is_file(&self.path(0)?);
        Some(exists.to_string())
    }

    /// `templatefile(path, variables)`
    fn templatefile(&self) -> Option<String> {
        let source = self.file_contents()?;
        // The parser recurses, and nothing has measured this text's nesting.
        if !hcl::is_shallow_template(&source) {
            return None;
        }
        let template = hcl_edit::parser::parse_template(&source).ok()?;

        let variables = self.value(1);
        let evaluator = self.evaluator;
        Some(evaluator.template_with_variables(self.file, &template, variables))
    }

    /// `format(pattern, values...)`, for a pattern whose every `%` is a `%s`.
    fn format(&self) -> Option<String> {
        let mut text = self.text(0)?;
        if text.matches('%').count() != self.arguments.len() - 1 {
            return None;
        }

        for index in 1..self.arguments.len() {
            let value = self.text(index)?;
            if !text.contains("%s") {
                return None;
            }
            text = text.replacen("%s", &value, 1);
        }
        Some(text)
    }

    /// `read_terragrunt_config(path [, default])`
    fn read_terragrunt_config(&self) -> Option<Scoped> {
        let files = &self.evaluator.files;
        let Some(path) = files.real_path(&self.path(0)?) else {
            return self.value(1);
        };
        self.evaluator.note_file_read(&path);

        let config = ConfigFile::read(files, &path, path.parent()?).ok()?;
        Some(Scoped::config(&config))
    }
}

/// A path as terragrunt's functions give it, with `/` between its parts on every system.
fn path_text(path: &Path) -> Option<String> {
    let text = path.to_str()?;
    if cfg!(windows) {
        Some(text.replace('\\', "/"))
    } else {
        Some(text.to_owned())
    }
}

/// The path that leads `from` one folder `to` another.
fn relative_path(from: &Path, to: &Path) -> Option<String> {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(left, right)| left == right)
        .count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let down = to.components().skip(shared);

    let mut parts = Vec::new();
    for component in up.chain(down) {
        parts.push(component.as_os_str().to_str()?);
    }
    if parts.is_empty() {
        return Some(".".to_owned());
    }
    Some(parts.join("/"))
}
