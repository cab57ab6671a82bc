//! The literal parts of a terragrunt unit's configuration.

use std::path::{Path, PathBuf};

use hcl_edit::expr::TraversalOperator;

use super::folders::repository_root;
use super::module::requirements::{Enforcer, Requirement};
use crate::base::hcl::{self, Expression, HclFile, ItemFilter, Node, Value};
use crate::base::{Error, ErrorKind, Location, Result, real_path};
use crate::model::Tool;

pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];
const ENGINE_CONSTRAINT: &str = "terraform_version_constraint";
const OWN_CONSTRAINT: &str = "terragrunt_version_constraint";
const BINARY: &str = "terraform_binary";

pub fn is_unit(dir: &Path) -> bool {
    UNIT_FILES.iter().any(|name| dir.join(name).is_file())
}

struct File {
    source: HclFile,
    items: Vec<Node>,
}

pub struct Unit {
    dir: PathBuf,
    /// The unit's own file, then those that it includes; the first to set an attribute wins.
    files: Vec<File>,
    pub unfollowed: Vec<Location>,
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let source = HclFile::read(path)?;
        let kinds = [ENGINE_CONSTRAINT, OWN_CONSTRAINT, BINARY, "include", "locals", "terraform"];
        let matters = |text: &str| hcl::sets(text, ENGINE_CONSTRAINT) || hcl::sets(text, OWN_CONSTRAINT);
        Ok(Self { items: source.items(ItemFilter { kinds: &kinds, matters: &matters })?, source })
    }

    fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Node> {
        self.items.iter().filter(move |item| item.key == key)
    }
}

impl Unit {
    /// The unit in `dir`. For terragrunt itself, which is also run from the top of a tree, `root.hcl` serves too.
    pub fn read(dir: &Path, tool: &Tool) -> Result<Option<Self>> {
        let top = (*tool == Tool::TERRAGRUNT).then_some("root.hcl");
        let found = UNIT_FILES.into_iter().chain(top).map(|name| dir.join(name)).find(|path| path.is_file());
        let Some(path) = found else { return Ok(None) };
        let own = File::read(&path)?;
        let mut unit = Self { dir: dir.to_owned(), files: Vec::new(), unfollowed: Vec::new() };
        for block in own.named("include") {
            let includes = if block.get("path").is_some() { vec![block] } else { block.members().collect() };
            for include in includes {
                if include.get("merge_strategy").and_then(Node::text) == Some("no_merge") {
                    continue;
                }
                let path = include.get("path").and_then(|node| unit.text_of(&own, node)).map(|path| dir.join(path));
                match path.and_then(|path| real_path(&path)) {
                    Some(path) => unit.files.push(File::read(&path)?),
                    None => unit.unfollowed.push(own.source.location(include)),
                }
            }
        }
        unit.files.push(own);
        unit.files.reverse();
        Ok(Some(unit))
    }

    fn attribute(&self, key: &'static str) -> Option<(&File, &Node)> {
        self.files.iter().find_map(|file| Some((file, file.named(key).next()?)))
    }

    pub fn names_its_binary(&self) -> bool {
        self.attribute(BINARY).is_some()
    }

    pub(super) fn requirement(&self, tool: &Tool) -> Result<Option<Requirement>> {
        let key = if tool.is_engine() { ENGINE_CONSTRAINT } else { OWN_CONSTRAINT };
        let found = self.attribute(key).filter(|(_, node)| !matches!(node.value, Value::Null));
        let Some((file, node)) = found else { return Ok(None) };
        let location = file.source.location(node);
        let text = self.text_of(file, node).ok_or_else(|| {
            Error::new(format!("`{key}` is an expression that iacup cannot evaluate"))
                .help(format!("write it as a literal, or pin an exact version with `iacup pin {tool}@VERSION`"))
                .with_kind(ErrorKind::Unsupported)
        });
        let constraint = text.and_then(|text| text.parse()).map_err(|error| error.at(&location))?;
        Ok(Some(Requirement { constraint, location, enforcer: Enforcer::Terragrunt }))
    }

    /// The module that the unit runs, if it is a folder on this machine.
    pub fn local_source(&self) -> Option<PathBuf> {
        let source = |file| Some((file, File::named(file, "terraform").find_map(|block| block.get("source"))?));
        let (file, node) = self.files.iter().find_map(source)?;
        let text = self.text_of(file, node)?;
        (text.starts_with('.') || Path::new(&text).is_absolute()).then_some(())?;
        real_path(&self.dir.join(text))
    }

    fn text_of(&self, file: &File, node: &Node) -> Option<String> {
        match &node.value {
            Value::Text(text) => Some(text.clone()),
            Value::Expression(expression) => self.evaluate(file, expression),
            _ => None,
        }
    }

    /// Knows literal locals, and the few functions that people find files with. It runs nothing.
    fn evaluate(&self, file: &File, expression: &Expression) -> Option<String> {
        hcl::evaluate(expression, &|expression| match expression {
            Expression::Traversal(traversal) if traversal.expr.as_variable()?.as_str() == "local" => {
                let [operator] = &traversal.operators[..] else { return None };
                let TraversalOperator::GetAttr(name) = operator.value() else { return None };
                file.named("locals").find_map(|locals| locals.get(name.as_str()))?.text().map(str::to_owned)
            }
            Expression::FuncCall(call) => {
                let argument = call.args.get(0).map(|argument| self.evaluate(file, argument));
                let above =
                    |name: &str| self.dir.ancestors().skip(1).map(|dir| dir.join(name)).find(|path| path.exists());
                let path = match (call.name.name.as_str(), argument) {
                    ("find_in_parent_folders", None) => above(UNIT_FILES[0])?,
                    ("find_in_parent_folders", Some(name)) => above(&name?)?,
                    ("dirname", Some(path)) => Path::new(&path?).parent()?.to_owned(),
                    ("get_terragrunt_dir", None) => self.dir.clone(),
                    ("get_parent_terragrunt_dir", None) => file.source.0.path.parent()?.to_owned(),
                    ("get_repo_root" | "get_path_to_repo_root", None) => repository_root(&self.dir)?.to_owned(),
                    _ => return None,
                };
                path.into_os_string().into_string().ok()
            }
            _ => None,
        })
    }
}
