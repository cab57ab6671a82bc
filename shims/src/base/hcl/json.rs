//! HCL's JSON syntax, in which keys may repeat and lines must be known.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{DEEPEST, HclFile, ItemFilter, Lines, Node, Value, syntax_error, too_deep};
use crate::base::{Result, span_in};

type Outcome = serde_json::Result<()>;

/// Hands on an object's members in order, each still a slice of the file.
struct Members<'a, 'b>(&'b mut dyn FnMut(String, &'a RawValue) -> Outcome);

impl<'de> Visitor<'de> for Members<'de, '_> {
    /// The outcome of the last call.
    type Value = Outcome;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outcome, A::Error> {
        let mut outcome = Ok(());
        while let Some((key, value)) = map.next_entry()? {
            outcome = outcome.and_then(|()| self.0(key, value));
        }
        Ok(outcome)
    }
}

fn for_each_member<'a>(
    object: &'a str,
    visit: &mut dyn FnMut(String, &'a RawValue) -> Outcome,
) -> Outcome {
    serde_json::Deserializer::from_str(object).deserialize_map(Members(visit))?
}

/// JSON does not say which keys are a block's labels. These are the kinds that a file can have many thousands of.
fn labels_of(kind: &str) -> Option<usize> {
    match kind {
        "resource" | "data" | "ephemeral" | "action" => Some(2),
        "module" => Some(1),
        _ => None,
    }
}

pub fn for_each_item(
    hcl: &HclFile,
    wanted: ItemFilter<'_>,
    visit: &mut dyn FnMut(Node),
) -> Result<()> {
    let file = &hcl.source;
    if let Some(offset) = too_deep_at(&file.text) {
        return Err(too_deep(hcl.line(file.location(offset).line)));
    }
    match (Converter {
        text: &file.text,
        lines: Lines::new(&file.text),
        wanted,
        visit,
    })
    .file()
    {
        Err(error) if (wanted.matters)(&file.text) => {
            Err(syntax_error(hcl.line(error.line()), &error.to_string()))
        }
        _ => Ok(()),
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
    wanted: ItemFilter<'a>,
    visit: &'a mut dyn FnMut(Node),
}

impl<'a> Converter<'a> {
    fn file(&mut self) -> Outcome {
        // This checks the whole file first, so that a mistake is reported with its line and nothing before it counts.
        let whole: &'a RawValue = serde_json::from_str(self.text)?;
        let objects = if whole.get().starts_with('[') {
            serde_json::from_str(self.text)?
        } else {
            vec![whole]
        };
        for object in objects {
            for_each_member(object.get(), &mut |kind, raw| match labels_of(&kind) {
                _ if !self.wanted.includes(&kind) => Ok(()),
                Some(labels) => {
                    let mut keys = vec![(kind, self.line(raw))];
                    self.blocks(&mut keys, labels, raw.get())
                }
                None => self.node(kind, raw).map(|item| (self.visit)(item)),
            })?;
        }
        Ok(())
    }

    /// Visits each block in `raw` as an item of its own. `keys` are its kind and the labels so far, with their lines.
    fn blocks(&mut self, keys: &mut Vec<(String, usize)>, labels: usize, raw: &'a str) -> Outcome {
        if raw.starts_with('[') && keys.len() <= labels {
            let items: Vec<&'a RawValue> = serde_json::from_str(raw)?;
            return items
                .into_iter()
                .try_for_each(|item| self.blocks(keys, labels, item.get()));
        }
        if raw.starts_with('{') && keys.len() <= labels {
            return for_each_member(raw, &mut |label, inside| {
                keys.push((label, self.line(inside)));
                self.blocks(keys, labels, inside.get())
                    .map(|()| drop(keys.pop()))
            });
        }
        let (wanted, mut above) = (self.wanted, keys.iter().rev().cloned());
        let body = match raw.starts_with('{') {
            true => self.object(raw, &|name| wanted.includes_member(&keys[0].0, name))?,
            false => self.value(raw)?,
        };
        let Some((key, line)) = above.next() else {
            return Ok(());
        };
        let nest = |inner, (key, line)| Node::new(key, line, Value::Object(vec![inner]));
        (self.visit)(above.fold(Node::new(key, line, body), nest));
        Ok(())
    }

    fn line(&mut self, raw: &RawValue) -> usize {
        self.lines.at(span_in(self.text, raw.get()).start)
    }

    fn node(&mut self, key: String, raw: &'a RawValue) -> serde_json::Result<Node> {
        Ok(Node {
            key,
            line: self.line(raw),
            span: span_in(self.text, raw.get()),
            value: self.value(raw.get())?,
        })
    }

    fn object(
        &mut self,
        raw: &'a str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> serde_json::Result<Value> {
        let mut nodes = Vec::new();
        for_each_member(raw, &mut |key, raw| match is_wanted(&key) {
            true => self.node(key, raw).map(|node| nodes.push(node)),
            false => Ok(()),
        })?;
        Ok(Value::Object(nodes))
    }

    fn value(&mut self, raw: &'a str) -> serde_json::Result<Value> {
        Ok(match raw.as_bytes().first() {
            Some(b'{') => self.object(raw, &|_| true)?,
            Some(b'[') => {
                let items: Vec<&'a RawValue> = serde_json::from_str(raw)?;
                Value::List(
                    items
                        .into_iter()
                        .map(|item| self.value(item.get()))
                        .collect::<Result<_, _>>()?,
                )
            }
            Some(b'"') => Value::Text(serde_json::from_str(raw)?),
            Some(b'n') => Value::Null,
            _ => Value::Text(raw.to_owned()),
        })
    }
}
