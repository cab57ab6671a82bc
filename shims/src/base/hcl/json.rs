//! HCL's JSON syntax, in which keys may repeat and lines must be known.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{DEEPEST, HclFile, ItemFilter, Lines, Node, Value, syntax_error, too_deep};
use crate::base::Result;

/// An object's members in order, each still a slice of the file.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub fn items(hcl: &HclFile, wanted: ItemFilter<'_>) -> Result<Vec<Node>> {
    let file = &hcl.source;
    if let Some(offset) = too_deep_at(&file.text) {
        return Err(too_deep(hcl.line(file.location(offset).line)));
    }
    let mut converter = Converter { text: &file.text, lines: Lines::new(&file.text) };
    match converter.file(wanted) {
        Ok(nodes) => Ok(nodes),
        Err(error) if (wanted.matters)(&file.text) => Err(syntax_error(hcl.line(error.line()), &error.to_string())),
        Err(_) => Ok(Vec::new()),
    }
}

fn too_deep_at(text: &str) -> Option<usize> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > DEEPEST
    })
}

struct Converter<'a> {
    text: &'a str,
    lines: Lines<'a>,
}

impl<'a> Converter<'a> {
    fn file(&mut self, wanted: ItemFilter<'_>) -> serde_json::Result<Vec<Node>> {
        let objects: Vec<Members<'a>> = if self.text.trim_start().starts_with('[') {
            serde_json::from_str(self.text)?
        } else {
            vec![serde_json::from_str(self.text)?]
        };
        self.nodes(objects.into_iter().flat_map(|object| object.0).filter(|(key, _)| wanted.includes(key)))
    }

    fn nodes(&mut self, members: impl IntoIterator<Item = (String, &'a RawValue)>) -> serde_json::Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for (key, raw) in members {
            let line = self.lines.at(raw.get().as_ptr().addr() - self.text.as_ptr().addr());
            nodes.push(Node { key, line, value: self.value(raw.get())? });
        }
        Ok(nodes)
    }

    fn value(&mut self, raw: &'a str) -> serde_json::Result<Value> {
        Ok(match raw.as_bytes().first() {
            Some(b'{') => Value::Object(self.nodes(serde_json::from_str::<Members<'a>>(raw)?.0)?),
            Some(b'[') => {
                let items: Vec<&'a RawValue> = serde_json::from_str(raw)?;
                Value::List(items.into_iter().map(|item| self.value(item.get())).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Value::Text(serde_json::from_str(raw)?),
            Some(b'n') => Value::Null,
            _ => Value::Text(raw.to_owned()),
        })
    }
}
