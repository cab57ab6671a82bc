//! Where in its file a line's version is written. A value that is computed has no such place.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use iacup_shims::base::hcl::{HclFile, ItemFilter, Node, Value};
use iacup_shims::base::toml::Document;
use iacup_shims::base::{Result, TextFile, span_in};
use iacup_shims::model::{PackageName, ProviderAddress, ProviderSpec};
use iacup_shims::project::{mise, tool_versions, version_file};
use regex_lite::Regex;

use super::respell::{is_written_as, unescaped};
use crate::plan::{Limit, LimitKind, ModuleCall, ModuleReader, UseKind};
use crate::sources::RemoteModule;

const PATHS: [&str; 13] = [
    "terraform.required_version",
    "terraform.required_providers.*",
    "terraform.source",
    "language.compatible_with.opentofu",
    "provider.version",
    "module.source",
    "module.version",
    "run.module.source",
    "run.module.version",
    "terraform_version_constraint",
    "terragrunt_version_constraint",
    "generate.*",
    "plugin.version",
];

/// An attribute of an HCL file, or of the text in one of terragrunt's `generate` blocks.
pub struct Attribute {
    /// The names and labels of the blocks around it, and then its own name.
    keys: Vec<String>,
    /// The lines on which those begin. For generated text, that of the `generate` block.
    lines: Vec<usize>,
    span: Range<usize>,
    /// The `source` in the same block.
    source: Option<String>,
}

pub fn is_hcl(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["tf", "tofu", "hcl", "json"]
            .iter()
            .any(|known| ending == *known)
    })
}

pub fn attributes(file: &TextFile) -> Result<Vec<Attribute>> {
    let mut found = Vec::new();
    for item in HclFile::new(file.clone()).items(ItemFilter {
        paths: &PATHS,
        matters: &|_| false,
    })? {
        add(file, &[&item], &mut found)?;
    }
    Ok(found)
}

/// `nodes` lead from the top of the file to the one to add.
fn add(file: &TextFile, nodes: &[&Node], found: &mut Vec<Attribute>) -> Result<()> {
    let [around @ .., node] = nodes else {
        return Ok(());
    };
    if !matches!(node.value, Value::Text(_) | Value::Expression(_)) {
        return node
            .members()
            .try_for_each(|member| add(file, &[nodes, &[member]].concat(), found));
    }
    let (keys, lines): (_, Vec<_>) = nodes
        .iter()
        .map(|node| (node.key.clone(), node.line))
        .unzip();
    let text = &file.text[node.span.clone()];
    if let Some((body, _)) = text
        .split_once('\n')
        .and_then(|(_, rest)| rest.trim_end().rsplit_once('\n'))
        && nodes[0].key == "generate"
    {
        let (start, path) = (
            span_in(&file.text, body).start,
            around.last().and_then(|block| block.get("path")?.text()),
        );
        let generated = TextFile {
            path: path.unwrap_or_default().into(),
            text: format!("{body}\n"),
            style: file.style,
        };
        let in_file = |inner: Attribute| Attribute {
            span: start + inner.span.start..start + inner.span.end,
            lines: lines.clone(),
            ..inner
        };
        found.extend(attributes(&generated)?.into_iter().map(in_file));
    }
    let source = around
        .last()
        .and_then(|block| Some(block.get("source")?.text()?.to_owned()));
    found.push(Attribute {
        keys,
        lines,
        span: node.span.clone(),
        source,
    });
    Ok(())
}

/// The places at `line` that may hold what it says about `subject`.
pub fn find(
    file: &TextFile,
    attributes: &[Attribute],
    line: &Limit,
    kind: &UseKind,
) -> Result<Vec<Range<usize>>> {
    let here = attributes
        .iter()
        .filter(|attribute| attribute.lines.contains(&line.location.line));
    let named = |names: &[&str]| {
        let is_named = |attribute: &&Attribute| {
            attribute
                .keys
                .last()
                .is_some_and(|key| names.contains(&key.as_str()))
        };
        Vec::from_iter(
            here.clone()
                .filter(is_named)
                .map(|attribute| attribute.span.clone()),
        )
    };
    let name = match kind {
        UseKind::Module(module) => return Ok(of_call(file, here, line.location.line, module)),
        UseKind::Package(dependency) => &dependency.name,
        UseKind::Provider(provider) => &provider.unlocked.name,
    };
    Ok(match (name, &line.kind) {
        (PackageName::Provider(address), LimitKind::Constraint) => {
            of_provider(file, here, line, address)
        }
        (PackageName::Tool(tool), LimitKind::Constraint) if tool.is_engine() => named(&[
            "required_version",
            "opentofu",
            "terraform_version_constraint",
        ]),
        (_, LimitKind::Constraint) => named(&["terragrunt_version_constraint"]),
        // A version file that terragrunt generates, or a ruleset's block.
        _ if is_hcl(&file.path) => named(&["contents", "version"]),
        _ => of_pin(file, line.location.line, name)?,
    })
}

fn of_provider<'a>(
    file: &TextFile,
    here: impl Iterator<Item = &'a Attribute>,
    line: &Limit,
    address: &ProviderAddress,
) -> Vec<Range<usize>> {
    let local_name =
        |attribute: &'a Attribute| match &Vec::from_iter(attribute.keys.iter().map(String::as_str))
            [..]
        {
            ["terraform", "required_providers", name] => Some((*name, attribute)),
            ["terraform", "required_providers", name, "version"]
            | ["provider", name, "version"] => {
                Some((attribute.source.as_deref().unwrap_or(name), attribute))
            }
            _ => None,
        };
    let same =
        here.filter(|attribute| is_written_as(&line.allowed, &file.text[attribute.span.clone()]));
    let same = Vec::from_iter(same.filter_map(local_name));
    // One line of JSON, or one `generate` block, can have the same constraint for several providers.
    let is_meant = |source: &str| {
        same.len() == 1
            || source
                .parse::<ProviderSpec>()
                .is_ok_and(|it| it.names(address))
    };
    same.iter()
        .filter(|(source, _)| is_meant(source))
        .map(|(_, attribute)| attribute.span.clone())
        .collect()
}

/// The attributes of the `module` blocks in `overriding` that have the name of the one at `line` of another file.
pub fn of_override(
    file: &TextFile,
    overriding: &[Attribute],
    others: &[Attribute],
    module: &ModuleCall,
) -> Vec<Range<usize>> {
    let line = module.used.location.line;
    let is_same_block = |attribute: &&Attribute| {
        others.iter().any(|other| {
            other.lines.contains(&line) && other.keys.get(..2) == attribute.keys.get(..2)
        })
    };
    of_call(file, overriding.iter().filter(is_same_block), line, module)
}

/// A `version`, or the `ref` or `version` in a source's query.
fn of_call<'a>(
    file: &TextFile,
    here: impl Iterator<Item = &'a Attribute>,
    line: usize,
    module: &ModuleCall,
) -> Vec<Range<usize>> {
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[?&] *(?:ref|version)=([^&"'\s]+)"#).expect("it is valid"));
    let in_query = |source: Range<usize>| {
        let value = PARAMETER
            .captures(&unescaped(&file.text[source.clone()]))?
            .get(1)?
            .range();
        Some(source.start + value.start..source.start + value.end)
    };
    let is_it = |found: Result<RemoteModule>| {
        found.is_ok_and(|found| found.key().address == module.used.key.address)
    };
    let engine = match &module.used.reader {
        ModuleReader::Engine(engine) | ModuleReader::Unit { engine, .. } => engine,
        ModuleReader::Kustomize => {
            let entries = file
                .text
                .lines()
                .skip(line - 1)
                .take(1)
                .flat_map(|it| it.split([' ', '\t', ',', '[', ']', '"', '\'']));
            let bases = entries
                .take_while(|entry| !entry.starts_with('#'))
                .filter(|it| RemoteModule::of_base(it).is_some_and(is_it));
            return bases
                .filter_map(|base| in_query(span_in(&file.text, base)))
                .collect();
        }
    };
    let is_call = |attribute: &&Attribute| match attribute.keys[0].as_str() {
        "terraform" => attribute.keys.len() == 2,
        "module" | "run" => attribute
            .source
            .as_ref()
            .is_none_or(|it| is_it(RemoteModule::of_module(it, None, engine))),
        _ => false,
    };
    let place = |attribute: &Attribute| match attribute.keys.last()?.as_str() {
        "version" => Some(attribute.span.clone()),
        "source" => in_query(attribute.span.clone()),
        _ => None,
    };
    here.filter(is_call).filter_map(place).collect()
}

/// A file may repeat a pin, and must then go on doing so.
fn of_pin(file: &TextFile, line: usize, name: &PackageName) -> Result<Vec<Range<usize>>> {
    let (text, tool) = (&file.text, name.as_tool());
    if file.path.extension().is_none_or(|ending| ending != "toml") {
        let value = |line| match file.path.ends_with(tool_versions::FILE_NAME) {
            true => tool_versions::versions_on(line, tool?).map(tool_versions::first_version),
            false => Some(version_file::content(line)),
        };
        return Ok(text
            .lines()
            .filter_map(value)
            .filter(|it| !it.is_empty())
            .map(|it| span_in(text, it))
            .collect());
    }
    let is_its_key = |key: &str| match name.as_provider() {
        Some(address) => key
            .parse::<ProviderSpec>()
            .is_ok_and(|source| source.names(address)),
        None => tool.is_some_and(|tool| mise::names_tool(key, tool)),
    };
    let (document, mut spans) = (Document::parse(file)?, Vec::new());
    for entry in document
        .root()
        .section(name.section())?
        .into_iter()
        .filter(|entry| is_its_key(entry.key))
    {
        let values = entry
            .one_or_many()?
            .into_iter()
            .map(|it| it.get("version").or(it.get("prefix")).unwrap_or(it));
        spans.extend(
            values
                .filter(|value| value.location().line == line)
                .map(|value| value.span()),
        );
    }
    Ok(spans)
}
