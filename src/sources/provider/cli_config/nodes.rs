//! Making and reading the nodes of which a CLI configuration consists.

use std::fmt::Display;
use std::path::Path;

use iacup_shims::base::hcl::{Node, Value};

/// The line of a node that iacup makes, which is in no file.
const NO_LINE: usize = 0;

pub fn text_node(key: &str, text: impl Display) -> Node {
    Node::new(key, NO_LINE, Value::Text(text.to_string()))
}

pub fn list_node(key: &str, texts: Vec<String>) -> Node {
    let values = texts.into_iter().map(Value::Text).collect();
    Node::new(key, NO_LINE, Value::List(values))
}

pub fn block_node(key: &str, members: Vec<Node>) -> Node {
    Node::new(key, NO_LINE, Value::Object(members))
}

pub fn direct_block() -> Node {
    block_node("direct", Vec::new())
}

pub fn filesystem_mirror_block(folder: &Path) -> Node {
    let path = text_node("path", folder.display());
    block_node("filesystem_mirror", vec![path])
}

/// Gives the texts in a block's list called `key`. There are none if it has no such list.
pub fn texts_in_list(block: &Node, key: &str) -> Vec<String> {
    let Some(Value::List(values)) = block.get(key).map(|list| &list.value) else {
        return Vec::new();
    };

    let mut texts = Vec::new();
    for value in values {
        if let Value::Text(text) = value {
            texts.push(text.clone());
        }
    }
    texts
}

/// Gives the host in the label of a `host` or `credentials` block, in the form in which hosts are
/// compared.
pub fn host_of(block: &Node) -> String {
    let host = block.key.to_ascii_lowercase();
    host.trim_end_matches(":443").to_owned()
}
