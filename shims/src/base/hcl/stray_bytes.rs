//! Finds bytes that are not UTF-8 in HCL's strings. Terraform refuses them there too, and accepts
//! them in comments, which an expression may also hold.

use hcl_edit::visit::Visit;
use hcl_edit::{Decorated, Spanned};

use super::{HclFile, Node, Value};
use crate::base::Result;

/// Refuses a stray byte in any key, label or string of `node`.
pub fn check(file: &HclFile, node: &Node) -> Result<()> {
    check_text(file, node, &node.key)?;
    check_value(file, node, &node.value)
}

/// Checks `value`, which is that of `node` or an item in its list.
fn check_value(file: &HclFile, node: &Node, value: &Value) -> Result<()> {
    match value {
        Value::Null | Value::Unknown => {}
        Value::Text(text) => check_text(file, node, text)?,
        Value::Object(members) => {
            for member in members {
                check(file, member)?;
            }
        }
        Value::List(items) => {
            for item in items {
                check_value(file, node, item)?;
            }
        }
        Value::Expression(expression) => {
            let mut strings = Strings::default();
            strings.visit_expr(expression);
            check_text(file, node, &strings.joined)?;
        }
    }
    Ok(())
}

fn check_text(file: &HclFile, node: &Node, text: &str) -> Result<()> {
    file.source
        .check_value(text)
        .map_err(|error| error.at(file.location(node)))
}

/// Collects the text of an expression's strings and templates.
#[derive(Default)]
struct Strings {
    joined: String,
}

impl Visit for Strings {
    fn visit_string(&mut self, string: &Decorated<String>) {
        self.joined += string.value();
    }

    fn visit_literal(&mut self, literal: &Spanned<String>) {
        self.joined += literal.value();
    }
}
