//! HCL's own syntax, parsed by `hcl-edit`.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::{DEEPEST, ItemFilter, Lines, Node, Value, is_name_character, outline, syntax_error, too_deep};
use crate::base::{Result, TextFile};

pub fn items(file: &TextFile, wanted: ItemFilter<'_>) -> Result<Vec<Node>> {
    let mut lines = Lines::new(&file.text);
    let mut nodes = Vec::new();
    for item in outline::items(&file.text) {
        let start = item.range.start;
        let text = &file.text[item.range.clone()];
        let kind = text.trim_start_matches('"').split(|c| !is_name_character(c)).next().unwrap_or_default();
        // An item that is not closed includes the ones after it.
        let suspect = || item.range.end == file.text.len() && (wanted.matters)(text);
        let is_wanted = wanted.includes(kind);
        if item.nesting > DEEPEST || (item.recursion > DEEPEST && is_wanted) {
            return Err(too_deep(file.location(start)));
        }
        if item.recursion > DEEPEST || !(is_wanted || suspect()) {
            continue;
        }
        match parse(text, item.recursion) {
            Ok(body) if is_wanted => nodes.extend(Converter { lines: &mut lines, start }.body(body)),
            // From 64 levels on the parser refuses valid code too, and such an item must not be skipped.
            Err(error) if (wanted.matters)(text) || (is_wanted && item.recursion >= 64) => {
                return Err(syntax_error(file.location(start + error.location().offset()), error.message()));
            }
            _ => {}
        }
    }
    Ok(nodes)
}

fn parse(text: &str, recursion: usize) -> Result<Body, hcl_edit::parser::Error> {
    let parse = || hcl_edit::parser::parse_body(text);
    if recursion < 8 {
        return parse();
    }
    // The parser's frames are large, and a Windows main thread has one megabyte.
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, parse) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => parse(),
    })
}

struct Converter<'a, 'b> {
    lines: &'a mut Lines<'b>,
    /// Where the parsed text begins in its file.
    start: usize,
}

impl Converter<'_, '_> {
    fn line(&mut self, spanned: &impl Span) -> usize {
        self.lines.at(self.start + spanned.span().map_or(0, |span| span.start))
    }

    fn body(&mut self, body: Body) -> Vec<Node> {
        body.into_iter().map(|structure| self.structure(structure)).collect()
    }

    fn structure(&mut self, structure: Structure) -> Node {
        match structure {
            Structure::Attribute(attribute) => {
                let line = self.line(&attribute.key);
                Node { key: attribute.key.as_str().to_owned(), line, value: self.value(attribute.value) }
            }
            Structure::Block(block) => {
                let line = self.line(&block.ident);
                let mut value = Value::Object(self.body(block.body));
                for label in block.labels.iter().take(DEEPEST).rev() {
                    value = Value::Object(vec![Node { key: label.as_str().to_owned(), line, value }]);
                }
                Node { key: block.ident.as_str().to_owned(), line, value }
            }
        }
    }

    fn value(&mut self, expression: Expression) -> Value {
        match expression {
            Expression::Null(_) => Value::Null,
            Expression::Array(items) => Value::List(items.into_iter().map(|item| self.value(item)).collect()),
            Expression::Object(members) => {
                let nodes = members.into_iter().filter_map(|(key, value)| {
                    let line = self.line(value.expr());
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(expression) => evaluate(&expression, &|_| None)?,
                    };
                    Some(Node { key, line, value: self.value(value.into_expr()) })
                });
                Value::Object(nodes.collect())
            }
            other => evaluate(&other, &|_| None).map_or_else(|| Value::Expression(Box::new(other)), Value::Text),
        }
    }
}

/// The text of a constant expression. `look_up` may supply variables and function results.
pub fn evaluate(expression: &Expression, look_up: &dyn Fn(&Expression) -> Option<String>) -> Option<String> {
    let element = |element: &Element| match element {
        Element::Literal(text) => Some(text.to_string()),
        Element::Interpolation(interpolation) => evaluate(&interpolation.expr, look_up),
        Element::Directive(_) => None,
    };
    match expression {
        Expression::String(text) => Some(text.value().clone()),
        Expression::Number(number) => Some(number.value().to_string()),
        Expression::Bool(flag) => Some(flag.value().to_string()),
        Expression::Parenthesis(inner) => evaluate(inner.inner(), look_up),
        Expression::StringTemplate(template) => template.iter().map(element).collect(),
        Expression::HeredocTemplate(heredoc) => heredoc.template.iter().map(element).collect(),
        Expression::Conditional(choice) => match evaluate(&choice.cond_expr, look_up)?.as_str() {
            "true" => evaluate(&choice.true_expr, look_up),
            "false" => evaluate(&choice.false_expr, look_up),
            _ => None,
        },
        other => look_up(other),
    }
}
