//! Cuts an HCL file, or a block's body, into its attributes and blocks without parsing them.
//!
//! The real parser recurses, keeps everything it reads, and refuses some code that Terraform
//! accepts. Giving it only the attributes that matter keeps large files cheap, and keeps one
//! attribute from hiding another.

use std::ops::Range;

use super::{DEEPEST, is_name_character};

/// An attribute or a block.
#[derive(Debug)]
pub struct Item {
    pub range: Range<usize>,
    /// The range between a block's braces. An attribute has none.
    pub body: Option<Range<usize>>,
    /// Whether all its brackets and templates are closed. An item that is not closed runs to the
    /// end of the text, where the parser will say what is wrong with it.
    pub is_closed: bool,
    /// The item's greatest nesting of brackets and templates.
    pub nesting: usize,
    /// The item's greatest nesting if each operator of a chain counts as a level too, as it does on
    /// the parser's stack.
    pub recursion: usize,
}

/// Lists the top-level items of a text.
pub fn items(text: &str) -> impl Iterator<Item = Item> {
    items_in(text, 0..text.len())
}

/// Lists the items in a range of a text. Their own ranges count from the start of the whole text.
pub fn items_in(text: &str, range: Range<usize>) -> impl Iterator<Item = Item> {
    let mut scanner = Scanner {
        text: &text.as_bytes()[..range.end],
        offset: range.start,
        open: Vec::new(),
        recursion: 0,
    };
    std::iter::from_fn(move || scanner.next_item())
}

/// A stretch of text that has a beginning and an end, and rules of its own for what is between.
#[derive(Clone, Copy, PartialEq)]
enum Region<'a> {
    /// The code inside any kind of bracket, which includes a template's `${ }` and `%{ }`.
    Code,
    Quote,
    Heredoc {
        marker: &'a [u8],
    },
    /// The text between `%{ if }` or `%{ for }` and its end. It follows the rules of the quote or
    /// the heredoc around it.
    Directive,
}

struct OpenRegion<'a> {
    region: Region<'a>,
    /// The scanner's recursion at the point where the region opened.
    recursion_outside: usize,
}

struct Scanner<'a> {
    text: &'a [u8],
    offset: usize,
    /// The regions that `offset` is inside, with the innermost last.
    open: Vec<OpenRegion<'a>>,
    /// The depth of the parser's stack at `offset`.
    recursion: usize,
}

impl<'a> Scanner<'a> {
    fn next_item(&mut self) -> Option<Item> {
        self.skip_whitespace();
        while self.skip_comment() {
            self.skip_whitespace();
        }
        if self.rest().is_empty() {
            return None;
        }
        Some(self.scan_item())
    }

    /// Moves to the first end of a line that is outside every bracket and template.
    fn scan_item(&mut self) -> Item {
        let mut item = Item {
            range: self.offset..self.text.len(),
            body: None,
            is_closed: false,
            nesting: 0,
            recursion: 0,
        };
        let mut is_attribute = false;
        let mut body_start = None;
        self.recursion = 0;

        while let Some(&byte) = self.rest().first() {
            // A brace opens a block's body only if no `=` came before it.
            if self.open.is_empty() {
                if byte == b'=' {
                    is_attribute = true;
                } else if byte == b'{' && !is_attribute && body_start.is_none() {
                    body_start = Some(self.offset + 1);
                }
            }

            match self.governing_region() {
                None if byte == b'\n' => {
                    item.range.end = self.offset;
                    break;
                }
                None | Some(Region::Code) => self.step_in_code(byte),
                Some(template) => self.step_in_template(template),
            }

            if self.open.is_empty()
                && item.body.is_none()
                && let Some(start) = body_start
            {
                let closing_brace = self.offset - 1;
                item.body = Some(start..closing_brace);
            }
            item.nesting = item.nesting.max(self.open.len());
            item.recursion = item.recursion.max(self.recursion);
            if item.nesting > DEEPEST {
                // The file will be refused, so the rest of it need not be read.
                self.offset = self.text.len();
            }
        }

        item.is_closed = self.open.is_empty();
        item
    }

    /// Finds the region whose rules apply to the next byte.
    fn governing_region(&self) -> Option<Region<'a>> {
        self.open
            .iter()
            .rev()
            .map(|open| open.region)
            .find(|region| !matches!(region, Region::Directive))
    }

    /// Moves past the comment, name, operator or other token that begins with `byte`.
    fn step_in_code(&mut self, byte: u8) {
        if self.skip_comment() {
            return;
        }
        if byte == b'<' && self.open_heredoc() {
            return;
        }

        self.offset += 1;
        match byte {
            b'{' | b'[' | b'(' => self.open_region(Region::Code),
            b'"' => self.open_region(Region::Quote),
            b'}' | b']' | b')' => {
                self.close_region();
            }
            // Each of `==`, `!=`, `<=` and `>=` is one operator.
            b'=' | b'!' | b'<' | b'>' if self.next_is(b'=') => {
                self.offset += 1;
                self.recursion += 1;
            }
            // A comma, or the `=` of the next attribute, ends a chain of operators.
            b',' | b'=' => self.end_chain_of_operators(),
            // `&&` and `||` are counted at their second byte.
            b'&' | b'|' if self.next_is(byte) => {}
            b'!' | b'<' | b'>' | b'-' | b'+' | b'*' | b'/' | b'%' | b'?' | b'&' | b'|' => {
                self.recursion += 1;
            }
            // A name is passed whole, since a `-` in one is not an operator.
            _ if byte.is_ascii_alphabetic() => self.skip_rest_of_name(),
            _ => {}
        }
    }

    fn end_chain_of_operators(&mut self) {
        self.recursion = match self.open.last() {
            Some(innermost) => innermost.recursion_outside + 1,
            None => 0,
        };
    }

    /// Opens a heredoc if one begins here, and returns whether one did. The scanner stops at the
    /// end of the opening line, so that the very next line can close it.
    fn open_heredoc(&mut self) -> bool {
        let Some(after_arrows) = self.rest().strip_prefix(b"<<") else {
            return false;
        };
        let from_marker = after_arrows.strip_prefix(b"-").unwrap_or(after_arrows);
        let marker_length = from_marker
            .iter()
            .take_while(|&&byte| !byte.is_ascii() || is_name_character(byte.into()))
            .count();
        let marker = &from_marker[..marker_length];
        let after_marker = &from_marker[marker_length..];
        if marker.is_empty() || after_marker.first() != Some(&b'\n') {
            return false;
        }

        self.offset = self.text.len() - after_marker.len();
        self.open_region(Region::Heredoc { marker });
        true
    }

    /// Moves past the next byte, escape or opening bracket in a quote or a heredoc.
    fn step_in_template(&mut self, template: Region<'a>) {
        let is_quote = matches!(template, Region::Quote);
        match self.rest() {
            // `$${` and `%%{` are escapes, and open nothing.
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.offset += 3,
            [b'$', b'{', ..] => self.open_code_in_template(),
            [b'%', b'{', directive @ ..] => {
                self.follow_directive(directive);
                self.open_code_in_template();
            }
            [b'\\', b'"' | b'\\', ..] if is_quote => self.offset += 2,
            [b'"', ..] if is_quote => {
                self.offset += 1;
                self.close_template();
            }
            [b'\n', ..] => match template {
                Region::Heredoc { marker } => self.start_line_of_heredoc(marker),
                // A quote that is left open ends with its line, so that the blocks after it are
                // still seen.
                _ => self.close_template(),
            },
            _ => self.offset += 1,
        }
    }

    /// Moves past a `${` or a `%{`.
    fn open_code_in_template(&mut self) {
        self.offset += 2;
        self.open_region(Region::Code);
    }

    /// Opens a directive's region at `if` or `for`, and closes it at `endif` or `endfor`.
    /// `directive` is the text after the `%{`.
    fn follow_directive(&mut self, directive: &[u8]) {
        let after_tilde = directive.strip_prefix(b"~").unwrap_or(directive);
        let keyword = after_tilde.trim_ascii_start();

        if keyword.starts_with(b"end") {
            self.open.pop_if(|open| open.region == Region::Directive);
            self.recursion = self.recursion.saturating_sub(1);
        } else if !keyword.starts_with(b"else") {
            self.open_region(Region::Directive);
        }
    }

    /// Moves past the end of a line, and closes the heredoc if the next line is its marker.
    fn start_line_of_heredoc(&mut self, marker: &[u8]) {
        self.offset += 1;
        let line = self.rest_of_line();
        if line.trim_ascii() == marker {
            self.offset += line.len();
            self.close_template();
        }
    }

    fn open_region(&mut self, region: Region<'a>) {
        self.open.push(OpenRegion {
            region,
            recursion_outside: self.recursion,
        });
        self.recursion += 1;
    }

    /// Closes the innermost region, if there is one, and returns it.
    fn close_region(&mut self) -> Option<Region<'a>> {
        let innermost = self.open.pop()?;
        self.recursion = innermost.recursion_outside;
        Some(innermost.region)
    }

    /// Closes a quote or a heredoc, with any directives that were left open inside it.
    fn close_template(&mut self) {
        while self.close_region() == Some(Region::Directive) {}
    }

    /// Moves past a comment if one begins here, and returns whether one did. The end of its line is
    /// not part of a comment.
    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest {
            [b'#', ..] | [b'/', b'/', ..] => self.rest_of_line().len(),
            [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                Some(inside_length) => "/*".len() + inside_length + "*/".len(),
                None => rest.len(),
            },
            _ => return false,
        };
        self.offset += length;
        true
    }

    fn skip_whitespace(&mut self) {
        self.skip_while(|byte| byte.is_ascii_whitespace());
    }

    fn skip_rest_of_name(&mut self) {
        self.skip_while(|byte| byte.is_ascii() && is_name_character(byte.into()));
    }

    fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        let skipped = self.rest().iter().take_while(|&&byte| is_skipped(byte));
        self.offset += skipped.count();
    }

    fn next_is(&self, byte: u8) -> bool {
        self.rest().first() == Some(&byte)
    }

    fn rest_of_line(&self) -> &'a [u8] {
        let rest = self.rest();
        match rest.iter().position(|&byte| byte == b'\n') {
            Some(end) => &rest[..end],
            None => rest,
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.offset..).unwrap_or_default()
    }
}
