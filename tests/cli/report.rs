//! Reads the fields of a `--json` report, and fails on one that is missing.

use serde_json::Value;

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    match list.as_array() {
        Some(items) => items,
        None => panic!("expected a list, and got {list}"),
    }
}

#[track_caller]
pub fn text(field: &Value) -> &str {
    match field.as_str() {
        Some(text) => text,
        None => panic!("expected a text, and got {field}"),
    }
}
