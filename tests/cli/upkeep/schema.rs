//! dist/iacup.schema.json against the parser, whose errors list what it knows.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::bare;

#[test]
fn the_schema_has_the_parsers_keys_and_values() {
    let schema: Value =
        serde_json::from_str(&super::read_from_checkout("dist/iacup.schema.json")).unwrap();
    let names = |pointer: &str| -> BTreeSet<String> {
        match schema.pointer(pointer).unwrap() {
            Value::Object(members) => members.keys().cloned().collect(),
            list => list
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item.as_str().unwrap().to_owned())
                .collect(),
        }
    };
    let sandbox = bare();
    let status = |manifest: &str| {
        sandbox.write("iacup.toml", manifest);
        sandbox.iacup("status")
    };
    for (pointer, wrong) in [
        ("/properties", "zzzzzzzz = 1"),
        ("/properties/policy/properties", "[policy]\nzzzzzzzz = 1"),
        (
            "/properties/platforms/items/enum",
            "platforms = [\"zzzzzzzz\"]",
        ),
        (
            "/definitions/pin/oneOf/1/properties",
            "[tools]\nterraform = { zzzzzzzz = 1 }",
        ),
    ] {
        let error = status(wrong).exits(1).stderr;
        let (_, known) = error
            .lines()
            .find(|line| line.contains(", "))
            .unwrap()
            .rsplit_once(": ")
            .unwrap();
        assert_eq!(
            known
                .split(", ")
                .map(str::to_owned)
                .collect::<BTreeSet<_>>(),
            names(pointer),
            "{error}"
        );
    }
    sandbox.write("main.tf", crate::requiring(">= 1.0"));
    for request in names("/definitions/request/examples")
        .iter()
        .filter(|request| *request != "system")
    {
        status(&format!("[tools]\nterraform = \"{request}\"")).ok();
    }
    for arch in names("/definitions/pin/oneOf/1/properties/arch/enum") {
        status(&format!(
            "[tools]\nterraform = {{ version = \"1.9.8\", arch = \"{arch}\" }}"
        ))
        .ok();
    }
    for tool in names("/properties/tools/properties") {
        status(&format!("[tools]\n{tool} = \"1.9.8\"")).ok();
    }
}
