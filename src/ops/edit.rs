//! Changing one pin in a file's text, and leaving every other character as it was.

use std::path::{Path, PathBuf};

use iacup_shims::base::toml::Document;
use iacup_shims::base::{
    Error, Limit, Original, Result, SaveFormat, TextFile, real_path, shown, span_in,
};
use iacup_shims::model::{BuildChoice, Tool};
use iacup_shims::project::{mise, tool_versions, version_file};
use toml_edit::{DocumentMut, InlineTable, Item, TableLike, Value};

use crate::sys::files::Edit;

/// A file being edited, which is saved in the encoding and with the line endings that it had.
pub struct Draft {
    pub file: TextFile,
    original: Original,
}

/// What to do with `emulate` and `arch`.
#[derive(Debug, Clone, Copy)]
pub enum BuildEdit {
    Keep,
    Set(BuildChoice),
}

/// The files of one command, which are saved together.
#[derive(Default)]
pub struct Drafts(Vec<Draft>);

impl Drafts {
    pub fn open(&mut self, path: &Path, dir: &Path) -> Result<&mut Draft> {
        if let Some(target) =
            real_path(path).filter(|target| path.is_symlink() && !target.starts_with(dir))
        {
            let error = Error::new(format!(
                "{} is a link to {}, outside this directory",
                shown(path),
                target.display()
            ));
            return Err(
                error.help("run this command there to change it for all who share it, or remove the link first")
            );
        }
        let index = self
            .0
            .iter()
            .position(|draft| draft.path() == path)
            .unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push(Draft::open(path)?);
        }
        Ok(&mut self.0[index])
    }

    pub fn edits(&self) -> Result<Vec<Edit>> {
        self.0.iter().map(Draft::edit).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Draft> {
        self.0.iter()
    }
}

impl Draft {
    pub fn open(path: &Path) -> Result<Self> {
        let empty = || TextFile {
            path: path.to_owned(),
            text: String::new(),
            style: SaveFormat::default(),
        };
        let original = Original::read(path, Limit::PIN)?;
        Ok(Self {
            file: original.decode(path)?.unwrap_or_else(empty),
            original,
        })
    }

    /// A draft that is not to be saved where it came from.
    pub fn of(file: TextFile) -> Self {
        Self {
            file,
            original: Original::default(),
        }
    }

    pub fn path(&self) -> &PathBuf {
        &self.file.path
    }

    pub fn edit(&self) -> Result<Edit> {
        Edit::of_text(&self.original, &self.file)
    }

    pub fn removal(&self) -> Edit {
        Edit {
            path: self.path().clone(),
            original: self.original.clone(),
            contents: None,
        }
    }

    /// Rewrites the first line for which `old` gives a slice, drops later ones, and adds `line` if there is none.
    fn replace_value(&mut self, old: impl Fn(&str) -> Option<&str>, value: &str, line: &str) {
        let (mut text, mut done) = (String::new(), false);
        for existing in self.file.text.split_inclusive('\n') {
            match old(existing) {
                None => text += existing,
                Some(_) if std::mem::replace(&mut done, true) => {}
                Some("") => text += &format!("{line}\n"),
                Some(slice) => {
                    let span = span_in(existing, slice);
                    text += &[&existing[..span.start], value, &existing[span.end..]].concat();
                }
            }
        }
        if !done {
            text += &format!(
                "{}{line}\n",
                if text.is_empty() || text.ends_with('\n') {
                    ""
                } else {
                    "\n"
                }
            );
        }
        self.file.text = text;
    }

    pub fn set_only_value(&mut self, request: &str) {
        self.replace_value(
            |line| Some(version_file::content(line)).filter(|value| !value.is_empty()),
            request,
            request,
        );
    }

    pub fn set_in_tool_versions(&mut self, tool: &Tool, request: &str) {
        let line = format!("{} {request}", plugin_name(tool));
        self.replace_value(
            |line| tool_versions::versions_on(line, tool).map(tool_versions::first_version),
            request,
            &line,
        );
    }

    pub fn set_in_mise(&mut self, tool: &Tool, request: &str) -> Result<()> {
        self.edit_table("tools", |tools| {
            let existing = tools
                .iter()
                .map(|(key, _)| key)
                .find(|key| mise::names_tool(key, tool));
            let key = existing.unwrap_or(plugin_name(tool)).to_owned();
            let set_option = |options: &mut dyn TableLike| {
                for other in ["prefix", "path", "ref"] {
                    options.remove(other);
                }
                set(options, "version", request.into());
            };
            match tools.get_mut(&key) {
                Some(Item::Value(Value::Array(list))) => match list.get_mut(0) {
                    Some(Value::InlineTable(options)) => set_option(options),
                    Some(_) => drop(list.replace(0, request)),
                    None => list.push(request),
                },
                Some(item) if item.is_table_like() => {
                    item.as_table_like_mut().into_iter().for_each(set_option)
                }
                _ => set(tools, &key, request.into()),
            }
        })
    }

    /// Sets a tool in `iacup.toml` or `[defaults]`. With no `request`, the version is left to another file.
    pub fn set_entry(
        &mut self,
        section: &str,
        tool: &Tool,
        request: Option<&str>,
        build: BuildEdit,
    ) -> Result<()> {
        self.edit_table(section, |table| {
            let key = key_of(table, tool);
            if !table.get(&key).is_some_and(Item::is_table_like) {
                match (request, build) {
                    (_, BuildEdit::Set(choice)) if choice != BuildChoice::default() => {
                        set(table, &key, InlineTable::new().into())
                    }
                    (Some(request), _) => return set(table, &key, request.into()),
                    (None, _) => return,
                }
            }
            let Some(options) = table.get_mut(&key).and_then(Item::as_table_like_mut) else {
                return;
            };
            if let Some(request) = request {
                set(options, "version", request.into());
            }
            if let BuildEdit::Set(choice) = build {
                for (name, value) in [
                    ("emulate", choice.emulate.then(|| true.into())),
                    ("arch", choice.arch.map(|arch| arch.name().into())),
                ] {
                    match value {
                        Some(value) => set(options, name, value),
                        None => drop(options.remove(name)),
                    }
                }
            }
            if let Some(Item::Value(Value::InlineTable(options))) = table.get_mut(&key) {
                options.fmt();
            }
        })
    }

    pub fn set_provider(
        &mut self,
        same: impl Fn(&str) -> bool,
        address: &str,
        request: &str,
    ) -> Result<()> {
        self.edit_table("providers", |table| {
            let key = table
                .iter()
                .map(|(key, _)| key)
                .find(|key| same(key))
                .unwrap_or(address)
                .to_owned();
            set(table, &key, request.into());
        })
    }

    pub fn remove_entry(&mut self, section: &str, tool: &Tool) -> Result<()> {
        self.edit_table(section, |table| drop(table.remove(&key_of(table, tool))))
    }

    pub fn remove_key(&mut self, section: &str, key: &str) -> Result<()> {
        self.edit_table(section, |table| drop(table.remove(key)))
    }

    fn edit_table(&mut self, section: &str, edit: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
        // This parser gives the better message for a syntax error.
        Document::parse(&self.file)?;
        let invalid = |cause: &str| {
            Error::new(format!("cannot edit {}: {cause}", shown(&self.file.path)))
                .help("correct it by hand")
        };
        let mut text = self.file.text.clone();
        let mut document: DocumentMut = text
            .parse()
            .map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
        if !document.contains_key(section) {
            // Added as text, so that comments at the end of the file stay above the new table.
            let newline = if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            let gap = if text.is_empty() { "" } else { "\n" };
            text += &format!("{newline}{gap}[{section}]\n");
            document = text
                .parse()
                .map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
        }
        edit(
            document[section]
                .as_table_like_mut()
                .ok_or_else(|| invalid(&format!("`{section}` is not a table")))?,
        );
        self.file.text = document.to_string();
        Ok(())
    }
}

fn plugin_name(tool: &Tool) -> &str {
    tool.aliases().plugin.unwrap_or(tool.name())
}

/// The key that the table already uses for `tool`, which may be `opentofu`.
fn key_of(table: &dyn TableLike, tool: &Tool) -> String {
    table
        .iter()
        .map(|(key, _)| key)
        .find(|key| key.parse().as_ref() == Ok(tool))
        .unwrap_or(tool.name())
        .to_owned()
}

/// Keeps the spacing and the comment around a value that is replaced.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key) {
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => drop(table.insert(key, Item::Value(value))),
    }
}
