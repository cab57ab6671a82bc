//! Terraform's two syntaxes, HCL and JSON, read into one kind of tree.

mod json;
mod native;
mod outline;

use std::ops::Range;
use std::path::Path;

pub use hcl_edit::expr::{Expression, TraversalOperator};
pub use native::value_of;

use super::{Error, Files, Limit, Location, Result, TextFile};

const DEEPEST: usize = 128;

/// An attribute, a block or an object's member. A block's labels nest, as they do in JSON.
#[derive(Debug, Clone)]
pub struct Node {
    pub key: String,
    pub line: usize,
    pub value: Value,
    /// Where an attribute's or a member's value is in the text. It is empty for a block.
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Text(String),
    Object(Vec<Node>),
    List(Vec<Value>),
    /// Not a constant.
    Expression(Box<Expression>),
    /// It could not be parsed.
    Unknown,
}

impl Node {
    /// One with no `span`.
    pub fn new(key: impl Into<String>, line: usize, value: Value) -> Self {
        Self {
            key: key.into(),
            line,
            value,
            span: 0..0,
        }
    }

    /// The members of each block that it stands for. JSON may give several, as a list of objects.
    pub fn bodies(&self) -> impl Iterator<Item = &[Node]> {
        let objects = if let Value::List(values) = &self.value {
            values
        } else {
            std::slice::from_ref(&self.value)
        };
        objects.iter().map(|value| {
            if let Value::Object(nodes) = value {
                &nodes[..]
            } else {
                &[]
            }
        })
    }

    pub fn members(&self) -> impl Iterator<Item = &Node> {
        self.bodies().flatten().filter(|node| node.key != "//")
    }

    pub fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Node> {
        self.members().filter(move |node| node.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.members().find(|node| node.key == key)
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value {
            Some(text)
        } else {
            None
        }
    }
}

/// What to parse. The rest of a file is stepped over, and may be broken.
#[derive(Clone, Copy)]
pub struct ItemFilter<'a> {
    /// Names of blocks, without their labels, and then of an item: `module.source`. `*` is any item.
    pub paths: &'a [&'a str],
    /// Whether a syntax error in this text matters. Others are left for Terraform to report in its own words.
    pub matters: &'a dyn Fn(&str) -> bool,
}

impl ItemFilter<'_> {
    fn includes(&self, kind: &str) -> bool {
        self.paths
            .iter()
            .any(|path| *path == "*" || path.split('.').next() == Some(kind))
    }

    fn includes_member(&self, kind: &str, name: &str) -> bool {
        let is_on_path = |path: &str| {
            path.split('.')
                .zip([kind, name])
                .all(|(part, own)| part == own || part == "*")
        };
        self.paths.iter().any(|path| is_on_path(path))
    }
}

#[derive(Debug, Clone)]
pub struct HclFile {
    pub source: TextFile,
    pub is_json: bool,
    /// For text that terragrunt generates, the place that all its lines are reported at.
    pub generated_at: Option<Location>,
}

impl HclFile {
    pub fn new(source: TextFile) -> Self {
        Self {
            is_json: source
                .path
                .extension()
                .is_some_and(|ending| ending == "json"),
            source,
            generated_at: None,
        }
    }

    pub fn read(files: &Files, path: &Path) -> Result<Self> {
        files.read_text(path, Limit::SOURCE).map(Self::new)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.source.text.contains(word)
    }

    fn line(&self, line: usize) -> Location {
        self.generated_at
            .clone()
            .unwrap_or_else(|| self.source.line(line))
    }

    pub fn location(&self, node: &Node) -> Location {
        self.line(node.line)
    }

    pub fn all_items(&self) -> Result<Vec<Node>> {
        self.items(ItemFilter {
            paths: &["*"],
            matters: &|_| true,
        })
    }

    pub fn items(&self, wanted: ItemFilter<'_>) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        self.for_each_item(wanted, &mut |item| items.push(item))
            .map(|()| items)
    }

    /// Holds one item at a time, so that a generated file of many resources takes little more memory than its text.
    pub fn for_each_item(&self, wanted: ItemFilter<'_>, visit: &mut dyn FnMut(Node)) -> Result<()> {
        if self.is_json {
            json::for_each_item(self, wanted, visit)
        } else {
            native::for_each_item(self, wanted, visit)
        }
    }
}

/// Whether a line of `text` that is not a comment seems to set `name`. For text that does not parse.
pub fn sets(text: &str, name: &str) -> bool {
    text.lines()
        .filter_map(|line| line.split_once(name))
        .any(|(before, after)| {
            let commented = before.contains('#') || before.trim_start().starts_with(['/', '*']);
            let whole_word =
                !before.ends_with(is_name_character) && !after.starts_with(is_name_character);
            !commented && whole_word
        })
}

/// Whether a template file is simple enough to parse without a larger stack.
pub fn is_shallow_template(text: &str) -> bool {
    outline::items(&format!("a = <<END_OF_TEMPLATE\n{text}\nEND_OF_TEMPLATE\n"))
        .all(|item| item.recursion < 12)
        && !text.contains("END_OF_TEMPLATE")
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn syntax_error(place: Location, cause: &str) -> Error {
    Error::new(format!("syntax error: {cause}"))
        .at(place)
        .help("correct the file")
}

fn too_deep(place: Location) -> Error {
    Error::new(format!(
        "nested more than {DEEPEST} levels deep, which is the limit"
    ))
    .at(place)
    .help("simplify it")
}

/// Turns offsets into line numbers in time that grows with the file, given offsets that mostly ascend.
struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text: text.as_bytes(),
            offset: 0,
            line: 1,
        }
    }

    fn at(&mut self, offset: usize) -> usize {
        let offset = offset.min(self.text.len());
        let between = self.text[offset.min(self.offset)..offset.max(self.offset)]
            .iter()
            .filter(|byte| **byte == b'\n')
            .count();
        self.line = if offset < self.offset {
            self.line - between
        } else {
            self.line + between
        };
        self.offset = offset;
        self.line
    }
}
