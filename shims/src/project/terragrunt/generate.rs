//! The files that a unit's `generate` blocks write into its module.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::evaluate::{Scoped, UNKNOWN};
use super::{ConfigFile, Unit};
use crate::base::hcl::{HclFile, ItemFilter, Node, Value};
use crate::base::{Location, Result, SaveFormat, TextFile};
use crate::model::Tool;
use crate::project::module::files::FilesByName;
use crate::project::providers::module::PATHS;
use crate::project::{ModuleGap, is_module_file};

/// A block, with the file that it is evaluated in and its place.
type Block = (Rc<ConfigFile>, Node, Location);

/// Each block, or the place of some that cannot be evaluated.
/// A block in the unit's own file replaces an included one of the same name, as in a deep merge. Terragrunt refuses
/// such a pair in any other.
fn blocks(unit: &Unit<'_>) -> Vec<Result<Block, Location>> {
    let (mut seen, mut all) = (BTreeSet::new(), Vec::new());
    for (file, item) in unit
        .config_files
        .iter()
        .flat_map(|file| file.named("generate").map(move |item| (file, item)))
    {
        // It may be an attribute, such as `generate = local.common.generate`.
        let Some(Scoped(scope, Value::Object(blocks))) = unit
            .evaluator
            .force(Scoped(file.clone(), item.value.clone()))
        else {
            all.push(Err(file.hcl.location(item)));
            continue;
        };
        for block in blocks
            .into_iter()
            .filter(|block| seen.insert(block.key.clone()))
        {
            let location = file.hcl.location(&block);
            all.push(Ok((scope.clone(), block, location)));
        }
    }
    all
}

pub fn add_files(unit: &Unit<'_>, files: &mut FilesByName, gaps: &mut Vec<ModuleGap>) {
    let unknown = blocks(unit).into_iter().filter_map(|block| match block {
        Ok((scope, block, location)) => add_file(unit, &scope, &block, location.clone(), files)
            .is_none()
            .then_some(location),
        Err(location) => Some(location),
    });
    gaps.extend(unknown.map(|location| ModuleGap::NotEvaluated("generate", location)));
}

/// The place of the block that writes the file called `name`, and its contents if they can be evaluated.
pub fn file_named(unit: &Unit<'_>, name: &str) -> Option<(Location, Option<TextFile>)> {
    blocks(unit)
        .into_iter()
        .flatten()
        .find_map(|(scope, block, location)| {
            let text = |key: &str| unit.evaluator.text(&scope, &block.get(key)?.value);
            let is_written = text("path")?.trim_start_matches("./") == name
                && text("disable").as_deref() != Some("true");
            let file = |text| TextFile {
                path: unit.dir().join(name),
                text,
                style: SaveFormat::default(),
            };
            is_written.then(|| (location, text("contents").map(file)))
        })
}

/// `None` if not all that matters is known of what the block writes.
fn add_file(
    unit: &Unit<'_>,
    scope: &Rc<ConfigFile>,
    block: &Node,
    location: Location,
    files: &mut FilesByName,
) -> Option<()> {
    let text = |key: &str| {
        block.get(key).map_or(Some(String::new()), |node| {
            unit.evaluator.text(scope, &node.value)
        })
    };
    let path = unit.evaluator.text(scope, &block.get("path")?.value)?;
    let name = path.trim_start_matches("./");
    if [Tool::TERRAFORM, Tool::TOFU]
        .iter()
        .any(|engine| name == engine.version_file())
    {
        return text("contents").map(drop);
    }
    if name.contains('/') || !is_module_file(name) {
        return Some(());
    }
    // Evaluated even for a disabled block, so that a file that it pastes in is known not to be a root.
    let contents = block
        .get("contents")
        .and_then(|node| unit.evaluator.partial_text(scope, &node.value));
    if text("disable")? == "true" || (text("if_exists")? == "skip" && files.contains_key(name)) {
        return Some(());
    }
    let path = unit.dir().join(name);
    let source = TextFile {
        path: path.clone(),
        text: contents?,
        style: SaveFormat::default(),
    };
    let generated = HclFile {
        generated_at: Some(location),
        ..HclFile::new(source)
    };
    let is_partial = generated.mentions(UNKNOWN);
    let named: Vec<&str> = PATHS
        .into_iter()
        .filter(|path| *path != "provider.alias")
        .chain(["terraform.required_version"])
        .collect();
    if is_partial && has_unknown(&generated, &named) {
        return None;
    }
    // A line of its own may stand for whole blocks. The rest of the file still counts.
    let lacks_blocks =
        is_partial && has_unknown(&generated, &[UNKNOWN, &format!("terraform.{UNKNOWN}")]);
    files.insert(name.to_owned(), (path, Some(generated.into())));
    (!lacks_blocks).then_some(())
}

/// Whether a part that could not be evaluated stands at one of `paths`, or keeps them from being read.
fn has_unknown(file: &HclFile, paths: &[&str]) -> bool {
    let is_json = file.is_json;
    file.items(ItemFilter {
        paths,
        matters: &|_| true,
    })
    .ok()
    .is_none_or(|items| {
        items.iter().any(|item| match item.key.as_str() {
            // JSON is parsed whole, so there a provider's own settings are in the tree too.
            "provider" if is_json => item
                .members()
                .any(|block| block.key.contains(UNKNOWN) || block.named("version").any(is_unknown)),
            "terraform" => item
                .members()
                .filter(|member| member.key != "backend")
                .any(is_unknown),
            _ => is_unknown(item),
        })
    })
}

fn is_unknown(node: &Node) -> bool {
    node.key.contains(UNKNOWN)
        || node.members().any(is_unknown)
        || node.text().is_some_and(|text| text.contains(UNKNOWN))
        || matches!(&node.value, Value::Expression(expression) if expression.to_string().contains(UNKNOWN))
}
