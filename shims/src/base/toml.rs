//! TOML values that know their file and line, so that every error can name them.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Error, Location, Result, TextFile, unknown};

#[derive(Debug)]
pub struct Document<'a> {
    file: &'a TextFile,
    root: DeValue<'a>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub key: &'a str,
    file: &'a TextFile,
    offset: usize,
    /// Where the value begins and ends.
    ends: (usize, usize),
    value: &'a DeValue<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(file: &'a TextFile) -> Result<Self> {
        let table = DeTable::parse(&file.text).map_err(|error| {
            let place = file.location(error.span().map_or(0, |span| span.start));
            let merge = file.text.lines().any(|line| line.starts_with("<<<<<<<"));
            let help = if merge {
                "resolve the merge conflict in it"
            } else {
                "correct that line; text goes in quotes"
            };
            Error::new(format!("invalid TOML: {}", error.message().trim()))
                .at(place)
                .help(help)
        })?;
        Ok(Self {
            file,
            root: DeValue::Table(table.into_inner()),
        })
    }

    pub fn root(&self) -> Node<'_> {
        Node {
            key: "",
            file: self.file,
            offset: 0,
            ends: (0, 0),
            value: &self.root,
        }
    }
}

impl<'a> Node<'a> {
    pub fn location(&self) -> Location {
        self.file.location(self.offset)
    }

    pub fn file(&self) -> &'a TextFile {
        self.file
    }

    /// Where the value is in the text, with its quotes.
    pub fn span(&self) -> Range<usize> {
        self.ends.0..self.ends.1
    }

    /// Where the key begins in the text.
    pub fn start(&self) -> usize {
        self.offset
    }

    fn child(&self, key: &'a str, offset: usize, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self {
            key,
            file: self.file,
            offset,
            ends: (value.span().start, value.span().end),
            value: value.get_ref(),
        }
    }

    /// The folder that a relative path in this value starts from.
    pub fn folder(&self) -> &'a Path {
        self.file.path.parent().unwrap_or(Path::new(""))
    }

    /// Puts this value's file and line before `error`.
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.location())
    }

    fn mistyped(&self, expected: &str, example: impl Display) -> Error {
        let error = Error::new(format!(
            "`{}` must be {expected}, but its type is {}",
            self.key,
            self.value.type_str()
        ));
        self.locate(error.help(format!("write it as {example}")))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        let (key, value) = self.value.as_table()?.get_key_value(name)?;
        Some(self.child(key.get_ref(), key.span().start, value))
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = Node<'a>> + use<'a>> {
        let table = self
            .value
            .as_table()
            .ok_or_else(|| self.mistyped("a table", format!("[{}]", self.key)))?;
        let parent = *self;
        Ok(table
            .iter()
            .map(move |(key, value)| parent.child(key.get_ref(), key.span().start, value)))
    }

    /// The entries of the table `name`, which may be absent.
    pub fn section(&self, name: &str) -> Result<Vec<Node<'a>>> {
        self.get(name)
            .map_or(Ok(Vec::new()), |table| Ok(table.entries()?.collect()))
    }

    pub fn items(&self) -> Result<impl Iterator<Item = Node<'a>> + use<'a>> {
        let array = self
            .value
            .as_array()
            .ok_or_else(|| self.mistyped("a list", "[\"...\"]"))?;
        let parent = *self;
        Ok(array
            .iter()
            .map(move |item| parent.child(parent.key, item.span().start, item)))
    }

    /// The items of a list, or a single value as its only item.
    pub fn one_or_many(&self) -> Result<Vec<Node<'a>>> {
        Ok(if self.value.is_array() {
            self.items()?.collect()
        } else {
            vec![*self]
        })
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| {
            self.mistyped("text", format!("{} = \"...\", with the quotes", self.key))
        })
    }

    pub fn flag(&self) -> Result<bool> {
        self.value
            .as_bool()
            .ok_or_else(|| self.mistyped("a boolean", "true or false, without quotes"))
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.text()?
            .trim()
            .parse()
            .map_err(|error| self.locate(error))
    }

    pub fn parsed_key<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.key.parse().map_err(|error| self.locate(error))
    }

    pub fn optional<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.get(name).map(|node| node.parsed()).transpose()
    }

    pub fn required<T: FromStr<Err = Error>>(&self, name: &str) -> Result<T> {
        self.optional(name)?
            .ok_or_else(|| self.locate(Error::new(format!("`{name}` is missing")).help("add it")))
    }

    pub fn list<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<Vec<T>>> {
        self.get(name)
            .map(|list| list.items()?.map(|item| item.parsed()).collect())
            .transpose()
    }

    pub fn optional_flag(&self, name: &str) -> Result<Option<bool>> {
        self.get(name).map(|node| node.flag()).transpose()
    }

    pub fn optional_text(&self, name: &str) -> Result<Option<&'a str>> {
        self.get(name).map(|node| node.text()).transpose()
    }

    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        match self.entries()?.find(|entry| !known.contains(&entry.key)) {
            Some(entry) => Err(entry.locate(unknown("key", entry.key, known))),
            None => Ok(()),
        }
    }

    /// Refuses a file that iacup wrote in a format newer than `newest`. Returns the format.
    pub fn check_format(&self, newest: u32) -> Result<u32> {
        let number = |node: Node<'_>| node.value.as_integer()?.as_str().parse::<u32>().ok();
        match self
            .get("format")
            .and_then(|node| Some((node, number(node)?)))
        {
            Some((_, format)) if (1..=newest).contains(&format) => Ok(format),
            Some((node, format)) if format > newest => Err(node.locate(
                Error::new(format!(
                    "format {format} is newer than this iacup understands (format {newest})"
                ))
                .help("update iacup; nothing was changed"),
            )),
            _ => Err(self.locate(
                Error::new("`format` is missing or invalid").help("restore the file, or remove it"),
            )),
        }
    }
}
