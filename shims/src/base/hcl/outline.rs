//! Cuts an HCL file, or a block's body, into its attributes and blocks without parsing them.
//!
//! The real parser recurses, keeps everything it reads, and refuses some code that Terraform accepts. Giving it only
//! the attributes that matter keeps large files cheap, and keeps one attribute from hiding another.

use std::ops::Range;

use super::{DEEPEST, is_name_character};

#[derive(Debug)]
pub struct Item {
    pub range: Range<usize>,
    /// For a block, what is between its braces.
    pub body: Option<Range<usize>>,
    pub is_closed: bool,
    /// Its greatest nesting of brackets and templates.
    pub nesting: usize,
    /// The same, counting each operator of a chain as a level too, as the parser's stack does.
    pub recursion: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Open<'a> {
    /// Code, up to this closing bracket.
    Code(u8),
    Quote,
    Heredoc(&'a [u8]),
    /// The text between `%{ if }` or `%{ for }` and its end.
    Directive,
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    /// What is open, and the recursion at the point where it opened.
    open: Vec<(Open<'a>, usize)>,
    recursion: usize,
}

/// An item that is never closed runs to the end of the file, where the parser will say what is wrong with it.
pub fn items(text: &str) -> impl Iterator<Item = Item> {
    let mut scanner = Scanner {
        text: text.as_bytes(),
        at: 0,
        open: Vec::new(),
        recursion: 0,
    };
    std::iter::from_fn(move || scanner.next_item())
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn line(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest
            .iter()
            .position(|byte| *byte == b'\n')
            .unwrap_or(rest.len())]
    }

    fn next_item(&mut self) -> Option<Item> {
        while self.rest().first()?.is_ascii_whitespace() || self.skip_comment() {
            self.at += self
                .rest()
                .iter()
                .take_while(|byte| byte.is_ascii_whitespace())
                .count();
        }
        let mut item = Item {
            range: self.at..self.text.len(),
            body: None,
            is_closed: false,
            nesting: 0,
            recursion: 0,
        };
        let (mut is_attribute, mut body_start) = (false, None);
        self.recursion = 0;
        while let Some(&byte) = self.rest().first() {
            if self.open.is_empty() {
                is_attribute |= byte == b'=';
                body_start = body_start.or((byte == b'{' && !is_attribute).then_some(self.at + 1));
            }
            match self
                .open
                .iter()
                .rev()
                .map(|(open, _)| *open)
                .find(|open| *open != Open::Directive)
            {
                None if byte == b'\n' => {
                    item.range.end = self.at;
                    break;
                }
                None | Some(Open::Code(_)) => self.step_in_code(byte),
                Some(template) => self.step_in_template(byte, template),
            }
            if self.open.is_empty() && item.body.is_none() {
                item.body = body_start.map(|start| start..self.at - 1);
            }
            item.nesting = item.nesting.max(self.open.len());
            item.recursion = item.recursion.max(self.recursion);
            if item.nesting > DEEPEST {
                self.at = self.text.len();
            }
        }
        Some(Item {
            is_closed: self.open.is_empty(),
            ..item
        })
    }

    fn skip_comment(&mut self) -> bool {
        self.at += match self.rest() {
            [b'#', ..] | [b'/', b'/', ..] => self.line().len(),
            [b'/', b'*', inside @ ..] => {
                memchr::memmem::find(inside, b"*/").map_or(inside.len() + 2, |end| end + 4)
            }
            _ => return false,
        };
        true
    }

    fn push(&mut self, open: Open<'a>) {
        self.open.push((open, self.recursion));
        self.recursion += 1;
    }

    fn pop(&mut self) -> Option<Open<'a>> {
        let (open, recursion) = self.open.pop()?;
        self.recursion = recursion;
        Some(open)
    }

    fn close_template(&mut self) {
        while self.pop() == Some(Open::Directive) {}
    }

    fn step_in_code(&mut self, byte: u8) {
        if self.skip_comment() || (byte == b'<' && self.open_heredoc()) {
            return;
        }
        self.at += 1;
        match byte {
            b'{' => self.push(Open::Code(b'}')),
            b'[' => self.push(Open::Code(b']')),
            b'(' => self.push(Open::Code(b')')),
            b'"' => self.push(Open::Quote),
            b'}' | b']' | b')' => drop(self.pop()),
            // A comma, or the `=` of the next attribute, ends a chain of operators.
            b'=' if self.rest().starts_with(b"=") => {
                (self.at, self.recursion) = (self.at + 1, self.recursion + 1)
            }
            b',' | b'=' => {
                self.recursion = self.open.last().map_or(0, |(_, recursion)| recursion + 1)
            }
            b'!' | b'<' | b'>' => {
                self.at += usize::from(self.rest().starts_with(b"="));
                self.recursion += 1;
            }
            b'&' | b'|' if self.rest().starts_with(&[byte]) => {}
            b'-' | b'+' | b'*' | b'/' | b'%' | b'?' | b'&' | b'|' => self.recursion += 1,
            _ if byte.is_ascii_alphabetic() => {
                self.at += self
                    .rest()
                    .iter()
                    .take_while(|&&next| next.is_ascii() && is_name_character(next.into()))
                    .count();
            }
            _ => {}
        }
    }

    fn open_heredoc(&mut self) -> bool {
        let Some(after) = self.rest().strip_prefix(b"<<") else {
            return false;
        };
        let after = after.strip_prefix(b"-").unwrap_or(after);
        let length = after
            .iter()
            .take_while(|&&byte| !byte.is_ascii() || is_name_character(byte.into()))
            .count();
        if length == 0 || after.get(length) != Some(&b'\n') {
            return false;
        }
        self.at = self.text.len() - after.len() + length;
        self.push(Open::Heredoc(&after[..length]));
        true
    }

    fn step_in_template(&mut self, byte: u8, template: Open<'a>) {
        match (self.rest(), template) {
            ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => self.at += 3,
            ([b'$' | b'%', b'{', inside @ ..], _) => {
                let keyword = inside
                    .strip_prefix(b"~")
                    .unwrap_or(inside)
                    .trim_ascii_start();
                let directive = byte == b'%';
                if directive && keyword.starts_with(b"end") {
                    self.open.pop_if(|(open, _)| *open == Open::Directive);
                    self.recursion = self.recursion.saturating_sub(1);
                } else if directive && !keyword.starts_with(b"else") {
                    self.push(Open::Directive);
                }
                self.at += 2;
                self.push(Open::Code(b'}'));
            }
            ([b'\\', b'"' | b'\\', ..], Open::Quote) => self.at += 2,
            // A quote that is left open ends with its line, so that the blocks after it are still seen.
            ([b'"' | b'\n', ..], Open::Quote) => {
                self.at += usize::from(byte == b'"');
                self.close_template();
            }
            ([b'\n', ..], Open::Heredoc(marker)) => {
                self.at += 1;
                if self.line().trim_ascii() == marker {
                    self.at += self.line().len();
                    self.close_template();
                }
            }
            _ => self.at += 1,
        }
    }
}
