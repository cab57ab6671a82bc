//! YAML as a tree whose values know their lines. `saphyr-parser` does the parsing.

use std::collections::BTreeMap;
use std::rc::Rc;

use iacup_shims::base::{Error, Result, TextFile};
use saphyr_parser::{Event, Parser};

/// Aliases of aliases can double a document at every step, so these count what is behind an alias each time.
const MOST_VALUES: usize = 200_000;
const DEEPEST: usize = 128;

pub struct Yaml {
    pub line: usize,
    value: Value,
    size: usize,
    depth: usize,
}

enum Value {
    /// As it is written, so `1.10` is not the number 1.1.
    Text(String),
    List(Vec<Rc<Yaml>>),
    /// Keys and values in turn.
    Mapping(Vec<Rc<Yaml>>),
}

impl Yaml {
    /// The file's documents.
    pub fn parse(file: &TextFile) -> Result<Vec<Rc<Self>>> {
        let invalid =
            |line, cause: &str| Error::new(format!("invalid YAML: {cause}")).at(file.line(line));
        let (mut documents, mut open, mut anchors) =
            (Vec::new(), Vec::<(Self, usize)>::new(), BTreeMap::new());
        for event in Parser::new_from_str(&file.text) {
            let (event, span) =
                event.map_err(|error| invalid(error.marker().line(), error.info()))?;
            let new = |value| Self {
                line: span.start.line(),
                value,
                size: 1,
                depth: 1,
            };
            let (node, anchor) = match event {
                Event::Scalar(text, _, anchor, _) => {
                    (Rc::new(new(Value::Text(text.into_owned()))), anchor)
                }
                Event::Alias(anchor) => (
                    anchors.get(&anchor).cloned().ok_or_else(|| {
                        invalid(span.start.line(), "an alias is inside its anchor")
                    })?,
                    0,
                ),
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    let kind = if matches!(event, Event::MappingStart(..)) {
                        Value::Mapping
                    } else {
                        Value::List
                    };
                    open.push((new(kind(Vec::new())), anchor));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                    Some((node, anchor)) => (Rc::new(node), anchor),
                    None => continue,
                },
                _ => continue,
            };
            if node.size > MOST_VALUES || node.depth > DEEPEST {
                return Err(invalid(
                    span.start.line(),
                    "it is too large, or nested too deeply",
                ));
            }
            anchors.extend((anchor > 0).then(|| (anchor, node.clone())));
            match open.last_mut() {
                Some((
                    Self {
                        value: Value::List(nodes) | Value::Mapping(nodes),
                        size,
                        depth,
                        ..
                    },
                    _,
                )) => {
                    (*size, *depth) = (*size + node.size, (*depth).max(node.depth + 1));
                    nodes.push(node);
                }
                _ => documents.push(node),
            }
        }
        Ok(documents)
    }

    /// `None` for a list, a mapping or null.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) if !matches!(text.as_str(), "" | "~" | "null") => Some(text),
            _ => None,
        }
    }

    /// The items of a list, or anything else as its only item.
    pub fn items(&self) -> Vec<&Self> {
        if let Value::List(items) = &self.value {
            items.iter().map(Rc::as_ref).collect()
        } else {
            vec![self]
        }
    }

    /// A mapping's own members, and then those that `<<` merges in.
    pub fn members(&self) -> Vec<(&str, &Self)> {
        let Value::Mapping(nodes) = &self.value else {
            return Vec::new();
        };
        let pairs = nodes
            .chunks_exact(2)
            .map(|pair| (pair[0].text().unwrap_or_default(), &*pair[1]));
        let (merged, mut members): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| *key == "<<");
        for member in merged
            .iter()
            .flat_map(|(_, value)| value.items())
            .flat_map(Self::members)
        {
            members.extend(
                members
                    .iter()
                    .all(|(key, _)| *key != member.0)
                    .then_some(member),
            );
        }
        members
    }

    /// `path` is keys joined by dots.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, name| {
            Some(node.members().into_iter().find(|(key, _)| *key == name)?.1)
        })
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    pub fn items_at(&self, path: &str) -> Vec<&Self> {
        self.get(path).map(Self::items).unwrap_or_default()
    }

    pub fn members_at(&self, path: &str) -> Vec<(&str, &Self)> {
        self.get(path).map(Self::members).unwrap_or_default()
    }

    /// Each text in it, with the keys above that joined by dots, and its line.
    pub fn texts(&self) -> Vec<(String, &str, usize)> {
        let mut found = Vec::new();
        self.add_texts("", &mut found);
        found
    }

    fn add_texts<'a>(&'a self, path: &str, found: &mut Vec<(String, &'a str, usize)>) {
        match &self.value {
            Value::Text(_) => found.extend(
                self.text()
                    .map(|text| (path.trim_start_matches('.').to_owned(), text, self.line)),
            ),
            Value::List(items) => items.iter().for_each(|item| item.add_texts(path, found)),
            Value::Mapping(_) => self
                .members()
                .iter()
                .for_each(|(key, it)| it.add_texts(&format!("{path}.{key}"), found)),
        }
    }
}
