//! Changing one pin in a file's text, and leaving every other character as it was.

use std::path::{Path, PathBuf};

use iacup_shims::base::toml::Document;
use iacup_shims::base::{
    Error, Limit, Original, Result, SaveFormat, TextFile, real_path, shown, span_in,
};
use iacup_shims::model::{BuildChoice, Tool};
use iacup_shims::project::{mise, tool_versions, version_file};
use toml_edit::{DocumentMut, InlineTable, Item, TableLike, TomlError, Value};

use crate::sys::files::Edit;

/// A file being edited, which is saved in the encoding and with the line endings that it had.
pub struct Draft {
    pub file: TextFile,
    original: Original,
}

/// What an edit does with a tool's `emulate` and `arch` options.
#[derive(Debug, Clone, Copy)]
pub enum BuildEdit {
    Keep,
    Set(BuildChoice),
}

impl BuildEdit {
    /// Whether the edit writes an option, and does not just keep or clear them.
    pub(super) fn writes_options(self) -> bool {
        matches!(self, Self::Set(choice) if choice != BuildChoice::default())
    }
}

/// The files that one command edits, which are saved together.
#[derive(Default)]
pub struct Drafts(Vec<Draft>);

impl Drafts {
    /// The draft of `path`, with the edits made to it so far. A link that leads out of `dir` is
    /// refused, since other directories may share its target.
    pub fn open(&mut self, path: &Path, dir: &Path) -> Result<&mut Draft> {
        check_stays_inside(path, dir)?;

        let index = match self.0.iter().position(|draft| draft.path() == path) {
            Some(index) => index,
            None => {
                self.0.push(Draft::open(path)?);
                self.0.len() - 1
            }
        };
        Ok(&mut self.0[index])
    }

    pub fn edits(&self) -> Result<Vec<Edit>> {
        self.0.iter().map(Draft::edit).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Draft> {
        self.0.iter()
    }
}

fn check_stays_inside(path: &Path, dir: &Path) -> Result<()> {
    if let Some(target) = real_path(path)
        && path.is_symlink()
        && !target.starts_with(dir)
    {
        let error = Error::new(format!(
            "{} is a link to {}, outside this directory",
            shown(path),
            target.display()
        ));
        let help = "run this command there to change it for all who share it, \
                    or remove the link first";
        return Err(error.help(help));
    }
    Ok(())
}

impl Draft {
    /// Reads the file at `path`. One that does not exist starts empty.
    pub fn open(path: &Path) -> Result<Self> {
        let original = Original::read(path, Limit::PIN)?;
        let file = original.decode(path)?.unwrap_or_else(|| TextFile {
            path: path.to_owned(),
            text: String::new(),
            style: SaveFormat::default(),
        });
        Ok(Self { file, original })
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

    /// The edit that saves this draft.
    pub fn edit(&self) -> Result<Edit> {
        Edit::of_text(&self.original, &self.file)
    }

    /// The edit that removes this draft's file.
    pub fn removal(&self) -> Edit {
        Edit {
            path: self.path().clone(),
            original: self.original.clone(),
            contents: None,
        }
    }

    /// Sets the request in a file that holds nothing else, such as `.terraform-version`.
    pub fn set_only_value(&mut self, request: &str) {
        self.replace_value(value_in_version_file, request, request);
    }

    pub fn set_in_tool_versions(&mut self, tool: &Tool, request: &str) {
        let new_line = format!("{} {request}", plugin_name(tool));
        self.replace_value(
            |line| tool_versions::versions_on(line, tool).map(tool_versions::first_version),
            request,
            &new_line,
        );
    }

    /// Puts `new_value` on the first line in which `value_in` finds a value, and drops later such
    /// lines. `new_line` stands in for a line whose value is empty, and is added if none has one.
    fn replace_value(
        &mut self,
        value_in: impl Fn(&str) -> Option<&str>,
        new_value: &str,
        new_line: &str,
    ) {
        let mut text = String::new();
        let mut is_replaced = false;
        for line in self.file.text.split_inclusive('\n') {
            let Some(old_value) = value_in(line) else {
                text.push_str(line);
                continue;
            };
            if is_replaced {
                continue;
            }

            if old_value.is_empty() {
                push_line(&mut text, new_line);
            } else {
                let span = span_in(line, old_value);
                text.push_str(&line[..span.start]);
                text.push_str(new_value);
                text.push_str(&line[span.end..]);
            }
            is_replaced = true;
        }

        if !is_replaced {
            push_line(&mut text, new_line);
        }
        self.file.text = text;
    }

    pub fn set_in_mise(&mut self, tool: &Tool, request: &str) -> Result<()> {
        self.edit_table("tools", |tools| set_mise_tool(tools, tool, request))
    }

    /// Sets a tool in `iacup.toml`, or in `[defaults]` of `config.toml`. With no `request`, the
    /// version is left to another file.
    pub fn set_entry(
        &mut self,
        section: &str,
        tool: &Tool,
        request: Option<&str>,
        build: BuildEdit,
    ) -> Result<()> {
        self.edit_table(section, |tools| set_tool(tools, tool, request, build))
    }

    /// Sets a provider in `[providers]`. A key that `names_provider` accepts keeps its spelling;
    /// without one, `address` is added.
    pub fn set_provider(
        &mut self,
        names_provider: impl Fn(&str) -> bool,
        address: &str,
        request: &str,
    ) -> Result<()> {
        self.edit_table("providers", |providers| {
            let key = existing_key_or(providers, names_provider, address);
            set(providers, &key, request.into());
        })
    }

    pub fn remove_entry(&mut self, section: &str, tool: &Tool) -> Result<()> {
        self.edit_table(section, |tools| {
            let key = key_of(tools, tool);
            tools.remove(&key);
        })
    }

    pub fn remove_key(&mut self, section: &str, key: &str) -> Result<()> {
        self.edit_table(section, |table| {
            table.remove(key);
        })
    }

    /// Calls `edit` with the TOML table `section`, which is added if the file lacks it.
    fn edit_table(&mut self, section: &str, edit: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
        // iacup's own reader gives the better message for a syntax error, so it goes first.
        Document::parse(&self.file)?;

        let mut document = self.parse_for_editing(&self.file.text)?;
        if !document.contains_key(section) {
            document = self.parse_for_editing(&with_table_added(&self.file.text, section))?;
        }
        let Some(table) = document[section].as_table_like_mut() else {
            return Err(self.cannot_edit(&format!("`{section}` is not a table")));
        };

        edit(table);
        self.file.text = document.to_string();
        Ok(())
    }

    fn parse_for_editing(&self, text: &str) -> Result<DocumentMut> {
        text.parse()
            .map_err(|error: TomlError| self.cannot_edit(error.message()))
    }

    fn cannot_edit(&self, cause: &str) -> Error {
        Error::new(format!("cannot edit {}: {cause}", shown(self.path())))
            .help("correct it by hand")
    }
}

fn value_in_version_file(line: &str) -> Option<&str> {
    let value = version_file::content(line);
    if value.is_empty() { None } else { Some(value) }
}

/// Adds `line` to `text`, after ending a last line that has no line break.
fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
    text.push('\n');
}

/// A new table is added as text, so that the comments at the end of the file stay above it.
fn with_table_added(text: &str, section: &str) -> String {
    let mut text = text.to_owned();
    if !text.is_empty() {
        push_line(&mut text, "");
    }
    push_line(&mut text, &format!("[{section}]"));
    text
}

/// mise takes a version, a table of options, or a list of either, in which the first is the pin.
fn set_mise_tool(tools: &mut dyn TableLike, tool: &Tool, request: &str) {
    let key = existing_key_or(tools, |key| mise::names_tool(key, tool), plugin_name(tool));

    if let Some(versions) = tools.get_mut(&key).and_then(Item::as_array_mut) {
        match versions.get_mut(0) {
            Some(Value::InlineTable(options)) => set_version_in_mise_options(options, request),
            Some(_) => {
                versions.replace(0, request);
            }
            None => versions.push(request),
        }
    } else if let Some(options) = tools.get_mut(&key).and_then(Item::as_table_like_mut) {
        set_version_in_mise_options(options, request);
    } else {
        set(tools, &key, request.into());
    }
}

fn set_version_in_mise_options(options: &mut dyn TableLike, request: &str) {
    for alternative_to_version in ["prefix", "path", "ref"] {
        options.remove(alternative_to_version);
    }
    set(options, "version", request.into());
}

/// In iacup's own files a tool's entry is a plain request, until it needs a table for its options.
fn set_tool(tools: &mut dyn TableLike, tool: &Tool, request: Option<&str>, build: BuildEdit) {
    let key = key_of(tools, tool);
    let is_table = tools.get(&key).is_some_and(Item::is_table_like);
    if !is_table && build.writes_options() {
        set(tools, &key, InlineTable::new().into());
    }

    let Some(options) = tools.get_mut(&key).and_then(Item::as_table_like_mut) else {
        if let Some(request) = request {
            set(tools, &key, request.into());
        }
        return;
    };
    if let Some(request) = request {
        set(options, "version", request.into());
    }
    if let BuildEdit::Set(choice) = build {
        set_build_options(options, choice);
    }

    if let Some(options) = tools.get_mut(&key).and_then(Item::as_inline_table_mut) {
        options.fmt();
    }
}

fn set_build_options(options: &mut dyn TableLike, choice: BuildChoice) {
    if choice.emulate {
        set(options, "emulate", true.into());
    } else {
        options.remove("emulate");
    }

    if let Some(arch) = choice.arch {
        set(options, "arch", arch.name().into());
    } else {
        options.remove("arch");
    }
}

/// The name that asdf and mise know `tool` by.
fn plugin_name(tool: &Tool) -> &str {
    tool.aliases().plugin.unwrap_or(tool.name())
}

/// The key for `tool` in a table of iacup's own. One that is there already may be `opentofu`.
fn key_of(tools: &dyn TableLike, tool: &Tool) -> String {
    existing_key_or(tools, |key| key.parse().as_ref() == Ok(tool), tool.name())
}

fn existing_key_or(
    table: &dyn TableLike,
    is_meant: impl Fn(&str) -> bool,
    new_key: &str,
) -> String {
    let existing = table.iter().map(|(key, _)| key).find(|key| is_meant(key));
    existing.unwrap_or(new_key).to_owned()
}

/// Sets `key`, and keeps the spacing and the comment around the value that it had.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    if let Some(Item::Value(old)) = table.get_mut(key) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
    } else {
        table.insert(key, Item::Value(value));
    }
}
