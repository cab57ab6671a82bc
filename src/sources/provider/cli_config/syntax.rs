//! Reads HCL 1, in which the CLI configuration is written.
//!
//! The HCL crates read only version 2, which refuses quoted block names, commas between items and a
//! `{` on the next line. JSON is read too, since HCL 1 all but includes it.

use iacup_shims::base::hcl::{Node, Value};
use iacup_shims::base::{Error, Result, TextFile};

/// The most levels to which blocks, labels and lists may nest.
const DEEPEST: usize = 32;

/// Reads the top-level items of a file. A block's labels nest, as they do in JSON.
pub fn parse(file: &TextFile) -> Result<Vec<Node>> {
    let mut parser = Parser {
        file,
        rest: &file.text,
        line: 1,
    };

    let is_json = parser.eat('{');
    if !is_json {
        return parser.items_until_end_of_file();
    }

    let items = parser.items_until_closing_brace(1)?;
    if parser.peek().is_some() {
        return Err(parser.error("expected the end of the file"));
    }
    Ok(items)
}

struct Parser<'a> {
    file: &'a TextFile,
    /// The text that has not been read yet.
    rest: &'a str,
    /// The line on which `rest` begins.
    line: usize,
}

impl<'a> Parser<'a> {
    fn items_until_end_of_file(&mut self) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while self.peek().is_some() {
            items.push(self.item(0)?);
            self.eat(',');
        }
        Ok(items)
    }

    fn items_until_closing_brace(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.eat('}') {
            items.push(self.item(depth)?);
            self.eat(',');
        }
        Ok(items)
    }

    /// Reads an attribute, a block, or a member of a JSON object.
    fn item(&mut self, depth: usize) -> Result<Node> {
        let key = if self.peek() == Some('"') {
            self.string()?
        } else {
            self.word()?.to_owned()
        };
        let line = self.line;

        let value_follows = self.eat('=') || self.eat(':') || self.peek() == Some('{');
        if value_follows {
            return Ok(Node::new(key, line, self.value(depth + 1)?));
        }

        if depth >= DEEPEST {
            return Err(self.error("expected `{` or `=`"));
        }
        let label = self.item(depth + 1)?;
        Ok(Node::new(key, line, Value::Object(vec![label])))
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > DEEPEST {
            return Err(self.error("it is nested too deeply"));
        }

        if self.eat('{') {
            self.items_until_closing_brace(depth).map(Value::Object)
        } else if self.eat('[') {
            self.values_until_closing_bracket(depth).map(Value::List)
        } else if self.peek() == Some('"') {
            self.string().map(Value::Text)
        } else if self.rest.starts_with("<<") {
            self.heredoc().map(Value::Text)
        } else {
            self.literal()
        }
    }

    fn values_until_closing_bracket(&mut self, depth: usize) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while !self.eat(']') {
            values.push(self.value(depth + 1)?);
            self.eat(',');
        }
        Ok(values)
    }

    /// Reads `null`, a boolean or a number.
    fn literal(&mut self) -> Result<Value> {
        let word = self.word()?;
        if word == "null" {
            return Ok(Value::Null);
        }

        let is_boolean = matches!(word, "true" | "false");
        let is_number = word.parse::<f64>().is_ok_and(f64::is_finite);
        if (is_boolean || is_number)
            && let Ok(literal) = word.parse()
        {
            return Ok(Value::Expression(Box::new(literal)));
        }
        Err(self.error("expected a value; text goes in quotes"))
    }

    /// Reads a name or a literal, which has no quotes.
    fn word(&mut self) -> Result<&'a str> {
        if self.rest.is_empty() {
            return Err(self.error("the file ends too soon"));
        }

        let is_in_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let length = self
            .rest
            .find(|c| !is_in_word(c))
            .unwrap_or(self.rest.len());
        if length == 0 {
            return Err(self.error("expected a name or a value"));
        }
        Ok(self.take(length))
    }

    /// Reads a string in quotes. Its escapes are JSON's, but for a few of Go's that no path,
    /// address or token holds.
    fn string(&mut self) -> Result<String> {
        if let Some(length) = string_length(self.rest) {
            // HCL 1 allows a bare tab in a string, and JSON does not.
            let json = self.rest[..length].replace('\t', "\\t");
            if let Ok(text) = serde_json::from_str(&json) {
                self.take(length);
                return Ok(text);
            }
        }
        Err(self.error("this text has no end, or a wrong escape"))
    }

    fn heredoc(&mut self) -> Result<String> {
        let mut lines = self.rest.split_inclusive('\n');
        let opening_line = lines.next().unwrap_or_default();
        let marker = opening_line.trim_start_matches(['<', '-']).trim();
        let is_indented = opening_line.starts_with("<<-");

        let mut text = String::new();
        let mut length = opening_line.len();
        for line in lines {
            length += line.len();
            if line.trim() == marker {
                self.take(length);
                return Ok(text);
            }
            if is_indented {
                text.push_str(line.trim_start_matches([' ', '\t']));
            } else {
                text.push_str(line);
            }
        }
        Err(self.error("this heredoc has no end"))
    }

    /// Moves past `wanted` if it is the next character, and returns whether it was.
    fn eat(&mut self, wanted: char) -> bool {
        if self.peek() != Some(wanted) {
            return false;
        }
        self.take(wanted.len_utf8());
        true
    }

    /// Moves past any blanks and comments, and returns the next character.
    fn peek(&mut self) -> Option<char> {
        self.skip_blanks();
        while let Some(length) = comment_length(self.rest) {
            self.take(length);
            self.skip_blanks();
        }
        self.rest.chars().next()
    }

    fn skip_blanks(&mut self) {
        self.take(self.rest.len() - self.rest.trim_start().len());
    }

    /// Moves past the next `length` bytes, and returns them.
    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest[..length];
        self.rest = &self.rest[length..];
        self.line += taken.matches('\n').count();
        taken
    }

    fn error(&self, problem: &str) -> Error {
        let help = "correct it: this file says where providers come from, so iacup does not go on \
                    without it";
        Error::new(format!("syntax error: {problem}"))
            .at(self.file.line(self.line))
            .help(help)
    }
}

/// Measures the comment at the start of `text`, if there is one. A `/*` with no end is no comment.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with('#') || text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let inside_length = text.strip_prefix("/*")?.find("*/")?;
    Some("/*".len() + inside_length + "*/".len())
}

/// Measures the string at the start of `text`, with both of its quotes, if it has an end.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if is_escaped {
            is_escaped = false;
        } else if byte == b'\\' {
            is_escaped = true;
        } else if byte == b'"' {
            return Some(index + 1);
        }
    }
    None
}
