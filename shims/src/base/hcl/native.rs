//! HCL's own syntax, parsed by `hcl-edit`.

use std::mem::take;
use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::{
    DEEPEST, HclFile, ItemFilter, Lines, Node, Value, is_name_character, outline, syntax_error,
    too_deep,
};
use crate::base::Result;

pub fn for_each_item(
    file: &HclFile,
    wanted: ItemFilter<'_>,
    visit: &mut dyn FnMut(Node),
) -> Result<()> {
    let text = &file.source.text;
    Reader {
        file,
        text,
        lines: Lines::new(text),
        matters: wanted.matters,
    }
    .body(0..text.len(), wanted.paths, visit)
}

struct Reader<'a> {
    file: &'a HclFile,
    text: &'a str,
    lines: Lines<'a>,
    matters: &'a dyn Fn(&str) -> bool,
}

impl Reader<'_> {
    fn body(
        &mut self,
        range: Range<usize>,
        paths: &[&str],
        visit: &mut dyn FnMut(Node),
    ) -> Result<()> {
        for item in outline::items(&self.text[range.clone()]) {
            let start = range.start + item.range.start;
            let text = &self.text[start..range.start + item.range.end];
            let name = text
                .trim_start_matches('"')
                .split(|c| !is_name_character(c))
                .next()
                .unwrap_or_default();
            let is_whole = paths.iter().any(|path| *path == name || *path == "*");
            let inner: Vec<&str> = paths
                .iter()
                .filter_map(|path| path.strip_prefix(name)?.strip_prefix('.'))
                .collect();
            if item.nesting > DEEPEST {
                return Err(too_deep(self.file.line(self.lines.at(start))));
            }
            // An item that is not closed includes the ones after it, so it may hide one that is wanted.
            if item.is_closed && !is_whole && inner.is_empty() {
                continue;
            }
            let body = item.body.filter(|_| item.is_closed && !is_whole);
            let body = body.map(|body| range.start + body.start..range.start + body.end);
            let parsed = match &body {
                Some(body) => self.parse(start, &format!("{}}}", &self.text[start..body.start]), 0),
                None => self.parse(start, text, item.recursion),
            };
            match (parsed, body) {
                (Ok(block), Some(body)) => {
                    let mut members = Vec::new();
                    self.body(body, &inner, &mut |member| members.push(member))?;
                    for structure in block {
                        visit(
                            Converter {
                                lines: &mut self.lines,
                                start,
                            }
                            .structure(structure, Some(take(&mut members))),
                        );
                    }
                }
                (Ok(parsed), None) => Converter {
                    lines: &mut self.lines,
                    start,
                }
                .body(parsed)
                .into_iter()
                .for_each(&mut *visit),
                (Err(error), _) if (self.matters)(text) => return Err(error),
                (Err(_), _) if !item.is_closed => {}
                (Err(_), _) => visit(Node::new(name, self.lines.at(start), Value::Unknown)),
            }
        }
        Ok(())
    }

    fn parse(&mut self, start: usize, text: &str, recursion: usize) -> Result<Body> {
        if recursion > DEEPEST {
            return Err(too_deep(self.file.line(self.lines.at(start))));
        }
        parse(text, recursion).map_err(|error| {
            syntax_error(
                self.file
                    .line(self.lines.at(start + error.location().offset())),
                error.message(),
            )
        })
    }
}

fn parse(text: &str, recursion: usize) -> Result<Body, hcl_edit::parser::Error> {
    let parse = || hcl_edit::parser::parse_body(text);
    if recursion < 8 {
        return parse();
    }
    // The parser's frames are large, and a Windows main thread has one megabyte.
    std::thread::scope(|scope| {
        match std::thread::Builder::new()
            .stack_size(64 << 20)
            .spawn_scoped(scope, parse)
        {
            Ok(thread) => thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => parse(),
        }
    })
}

struct Converter<'a, 'b> {
    lines: &'a mut Lines<'b>,
    /// Where the parsed text begins in its file.
    start: usize,
}

impl Converter<'_, '_> {
    fn line(&mut self, spanned: &impl Span) -> usize {
        self.lines
            .at(self.start + spanned.span().map_or(0, |span| span.start))
    }

    fn body(&mut self, body: Body) -> Vec<Node> {
        body.into_iter()
            .map(|structure| self.structure(structure, None))
            .collect()
    }

    /// `members` stand for the body of a block that was parsed without it.
    fn structure(&mut self, structure: Structure, members: Option<Vec<Node>>) -> Node {
        match structure {
            Structure::Attribute(attribute) => {
                let line = self.line(&attribute.key);
                self.attribute(attribute.key.as_str().to_owned(), line, attribute.value)
            }
            Structure::Block(block) => {
                let line = self.line(&block.ident);
                let mut value = Value::Object(members.unwrap_or_else(|| self.body(block.body)));
                for label in block.labels.iter().take(DEEPEST).rev() {
                    value = Value::Object(vec![Node::new(label.as_str(), line, value)]);
                }
                Node::new(block.ident.as_str(), line, value)
            }
        }
    }

    fn attribute(&mut self, key: String, line: usize, expression: Expression) -> Node {
        let span = expression
            .span()
            .map_or(0..0, |span| self.start + span.start..self.start + span.end);
        Node {
            key,
            line,
            span,
            value: self.value(expression),
        }
    }

    fn value(&mut self, expression: Expression) -> Value {
        match expression {
            Expression::Null(_) => Value::Null,
            Expression::Array(items) => {
                Value::List(items.into_iter().map(|item| self.value(item)).collect())
            }
            Expression::Object(members) => {
                let nodes = members.into_iter().filter_map(|(key, value)| {
                    let line = self.line(value.expr());
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(expression) => constant(&expression)?,
                    };
                    Some(self.attribute(key, line, value.into_expr()))
                });
                Value::Object(nodes.collect())
            }
            other => {
                constant(&other).map_or_else(|| Value::Expression(Box::new(other)), Value::Text)
            }
        }
    }
}

/// The text of an expression that has no variables or functions.
fn constant(expression: &Expression) -> Option<String> {
    let element = |element: &Element| match element {
        Element::Literal(text) => Some(text.to_string()),
        Element::Interpolation(interpolation) => constant(&interpolation.expr),
        Element::Directive(_) => None,
    };
    match expression {
        Expression::String(text) => Some(text.value().clone()),
        Expression::Number(number) => Some(number.value().to_string()),
        Expression::Bool(flag) => Some(flag.value().to_string()),
        Expression::Parenthesis(inner) => constant(inner.inner()),
        Expression::StringTemplate(template) => template.iter().map(element).collect(),
        Expression::HeredocTemplate(heredoc) => heredoc.template.iter().map(element).collect(),
        // A choice between paths stays an expression: both modules of a terragrunt `source` are in use.
        Expression::Conditional(choice) => match constant(&choice.cond_expr)?.as_str() {
            "true" => constant(&choice.true_expr),
            "false" => constant(&choice.false_expr),
            _ => None,
        }
        .filter(|text| !text.contains('/')),
        _ => None,
    }
}

/// An expression as a value, in which whatever is not constant is left as an expression.
pub fn value_of(expression: Expression) -> Value {
    Converter {
        lines: &mut Lines::new(""),
        start: 0,
    }
    .value(expression)
}
