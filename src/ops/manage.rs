//! Adding a companion tool to `manage` in `iacup.toml`.

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Error, Result, shown};
use iacup_shims::model::Tool;
use toml_edit::{DocumentMut, Item};

use super::Draft;

/// Leaves the rest of the file as it was.
pub fn add_to_manage(draft: &mut Draft, tool: &Tool) -> Result<()> {
    // This parser gives the better message for a syntax error.
    Document::parse(&draft.file)?;
    let invalid =
        |cause: &str| Error::new(format!("cannot edit {}: {cause}", shown(draft.path()))).help("correct it by hand");
    let mut document: DocumentMut =
        draft.file.text.parse().map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
    let Some(list) = document.get_mut("manage").map(Item::as_array_mut) else {
        // A key of the whole file goes above the first table, and below the comments that the file begins with.
        let lines = draft.file.text.split_inclusive('\n');
        let start: usize = lines.take_while(|line| line.starts_with('#') && line.ends_with('\n')).map(str::len).sum();
        let gap = if draft.file.text[start..].starts_with('[') { "\n" } else { "" };
        draft.file.text.insert_str(start, &format!("manage = [\"{tool}\"]\n{gap}"));
        return Ok(());
    };
    let list = list.ok_or_else(|| invalid("`manage` is not a list"))?;
    if list.iter().all(|item| item.as_str() != Some(tool.name())) {
        list.push(tool.name());
    }
    draft.file.text = document.to_string();
    Ok(())
}
