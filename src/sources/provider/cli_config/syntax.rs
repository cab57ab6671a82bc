//! HCL 1, in which the CLI configuration is written. The HCL crates read only version 2, which refuses quoted block
//! names, commas between items and a `{` on the next line. JSON is read too, since HCL 1 all but includes it.

use iacup_shims::base::hcl::{Node, Value};
use iacup_shims::base::{Error, Result, TextFile};

const DEEPEST: usize = 32;

struct Parser<'a> {
    file: &'a TextFile,
    rest: &'a str,
    line: usize,
}

/// A block's labels nest, as they do in JSON.
pub fn parse(file: &TextFile) -> Result<Vec<Node>> {
    let mut parser = Parser {
        file,
        rest: &file.text,
        line: 1,
    };
    let items = if parser.eat('{') {
        parser.items(1)?
    } else {
        parser.items(0)?
    };
    if parser.peek().is_some() {
        Err(parser.error("expected the end of the file"))
    } else {
        Ok(items)
    }
}

impl<'a> Parser<'a> {
    fn error(&self, problem: &str) -> Error {
        Error::new(format!("syntax error: {problem}"))
            .at(self.file.line(self.line))
            .help("correct it: this file says where providers come from, so iacup does not go on without it")
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    /// The next character after any blanks and comments.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            let comment = match self.rest {
                rest if rest.starts_with('#') || rest.starts_with("//") => {
                    rest.find('\n').or(Some(rest.len()))
                }
                rest => rest
                    .strip_prefix("/*")
                    .and_then(|rest| rest.find("*/"))
                    .map(|end| end + 4),
            };
            let Some(length) = comment else {
                return self.rest.chars().next();
            };
            self.take(length);
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && !self.take(1).is_empty()
    }

    /// Up to the closing brace, or at depth 0 the end of the file.
    fn items(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while if depth == 0 {
            self.peek().is_some()
        } else {
            !self.eat('}')
        } {
            items.push(self.item(depth)?);
            self.eat(',');
        }
        Ok(items)
    }

    fn item(&mut self, depth: usize) -> Result<Node> {
        let key = if self.peek() == Some('"') {
            self.string()?
        } else {
            self.word()?.to_owned()
        };
        let line = self.line;
        let value = match self.eat('=') || self.eat(':') || self.peek() == Some('{') {
            true => self.value(depth + 1)?,
            false if depth < DEEPEST => Value::Object(vec![self.item(depth + 1)?]),
            false => return Err(self.error("expected `{` or `=`")),
        };
        Ok(Node::new(key, line, value))
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > DEEPEST {
            Err(self.error("it is nested too deeply"))
        } else if self.eat('{') {
            self.items(depth).map(Value::Object)
        } else if self.eat('[') {
            let mut values = Vec::new();
            while !self.eat(']') {
                values.push(self.value(depth + 1)?);
                self.eat(',');
            }
            Ok(Value::List(values))
        } else if self.peek() == Some('"') {
            self.string().map(Value::Text)
        } else if self.rest.starts_with("<<") {
            self.heredoc().map(Value::Text)
        } else {
            let word = self.word()?;
            let is_literal =
                matches!(word, "true" | "false") || word.parse::<f64>().is_ok_and(f64::is_finite);
            match word.parse().ok().filter(|_| is_literal) {
                Some(literal) => Ok(Value::Expression(Box::new(literal))),
                None if word == "null" => Ok(Value::Null),
                None => Err(self.error("expected a value; text goes in quotes")),
            }
        }
    }

    fn word(&mut self) -> Result<&'a str> {
        let is_part = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        match self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()) {
            0 if self.rest.is_empty() => Err(self.error("the file ends too soon")),
            0 => Err(self.error("expected a name or a value")),
            length => Ok(self.take(length)),
        }
    }

    /// Its escapes are JSON's, but for a few of Go's that no path, address or token holds.
    fn string(&mut self) -> Result<String> {
        let mut is_escaped = false;
        let length = self.rest[1..].find(|c| {
            let ends = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        });
        let text = length.and_then(|length| {
            serde_json::from_str(&self.rest[..length + 2].replace('\t', "\\t")).ok()
        });
        let (length, text) = length
            .zip(text)
            .ok_or_else(|| self.error("this text has no end, or a wrong escape"))?;
        self.take(length + 2);
        Ok(text)
    }

    fn heredoc(&mut self) -> Result<String> {
        let mut lines = self.rest.split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let marker = first.trim_start_matches(['<', '-']).trim();
        let (mut text, mut length) = (String::new(), first.len());
        for line in lines {
            length += line.len();
            if line.trim() == marker {
                self.take(length);
                return Ok(text);
            }
            text += if first.starts_with("<<-") {
                line.trim_start_matches([' ', '\t'])
            } else {
                line
            };
        }
        Err(self.error("this heredoc has no end"))
    }
}

fn quote(text: &str) -> String {
    // HCL 1 takes what follows `${` without undoing its escapes.
    serde_json::Value::from(text)
        .to_string()
        .replace('$', "\\u0024")
}

/// An item at the top of a file. Blocks that hold only blocks are written with labels, as OpenTofu requires of some.
pub fn render_top(item: &Node) -> String {
    let is_block = |node: &Node| matches!(node.value, Value::Object(_));
    match item.members().next().is_some() && item.members().all(is_block) {
        true => item
            .members()
            .map(|block| format!("{} {}", quote(&item.key), render(block)))
            .collect(),
        false => render(item),
    }
}

pub fn render(Node { key, value, .. }: &Node) -> String {
    match value {
        Value::Null | Value::Unknown => String::new(),
        Value::Object(_) => format!("{} {}\n", quote(key), render_value(value)),
        _ => format!("{} = {}\n", quote(key), render_value(value)),
    }
}

fn render_value(value: &Value) -> String {
    match value {
        Value::Text(text) => quote(text),
        Value::Object(nodes) => format!("{{\n{}}}", nodes.iter().map(render).collect::<String>()),
        Value::List(values) => format!(
            "[{}]",
            values
                .iter()
                .map(render_value)
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::Expression(literal) => literal.to_string(),
        Value::Null | Value::Unknown => quote(""),
    }
}
