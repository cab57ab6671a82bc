//! Writes the nodes of a CLI configuration as HCL 1.

use iacup_shims::base::hcl::{Node, Value};

/// Writes an item for the top of a file. A block that holds only blocks is written with labels, as
/// OpenTofu requires of some.
pub fn top_level_item(node: &Node) -> String {
    let has_members = node.members().next().is_some();
    let holds_only_blocks = has_members && node.members().all(is_block);
    if !holds_only_blocks {
        return item(node);
    }

    let kind = quoted(&node.key);
    node.members()
        .map(|labelled| format!("{kind} {}", item(labelled)))
        .collect()
}

/// Writes a block or an attribute, and ends its last line. One that has no value is left out.
pub fn item(node: &Node) -> String {
    match &node.value {
        Value::Null | Value::Unknown => String::new(),
        Value::Object(_) => format!("{} {}\n", quoted(&node.key), value_text(&node.value)),
        _ => format!("{} = {}\n", quoted(&node.key), value_text(&node.value)),
    }
}

fn value_text(value: &Value) -> String {
    match value {
        Value::Text(text) => quoted(text),
        Value::Object(members) => {
            let body: String = members.iter().map(item).collect();
            format!("{{\n{body}}}")
        }
        Value::List(values) => {
            let values: Vec<String> = values.iter().map(value_text).collect();
            format!("[{}]", values.join(", "))
        }
        Value::Expression(literal) => literal.to_string(),
        Value::Null | Value::Unknown => quoted(""),
    }
}

fn quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    // HCL 1 takes what follows `${` without undoing its escapes.
    json.replace('$', "\\u0024")
}

fn is_block(node: &Node) -> bool {
    matches!(node.value, Value::Object(_))
}
