//! Evaluates the expressions of a terragrunt configuration that need no state, no network and no other program.
//!
//! Everything else is `None`, which callers report as a gap.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::expr::{BinaryOperator, UnaryOperator};
use hcl_edit::template::{Directive, Element, Template};

use super::{ConfigFile, functions};
use crate::base::hcl::{self, Expression, Node, TraversalOperator, Value};
use crate::base::{Environment, Files};

/// Stands in a generated file for what could not be evaluated. Most of that, such as a region, does not matter.
pub const UNKNOWN: &str = "iacup_cannot_evaluate";
/// Locals can refer to each other in a circle, or double at every step.
const DEEPEST: u32 = 48;
const MOST_STEPS: u32 = 20_000;
const LONGEST_TEXT: usize = 4 << 20;

/// A value, and the file whose `local` and functions its expressions mean.
#[derive(Clone)]
pub struct Scoped(pub Rc<ConfigFile>, pub Value);

pub struct Evaluator<'a> {
    pub files: Files,
    /// The unit's folder.
    pub dir: &'a Path,
    pub env: &'a Environment,
    /// By label, which is empty for an `include` that has none.
    pub includes: Vec<(String, Rc<ConfigFile>)>,
    /// What `file()` and the like have read.
    pub files_read: RefCell<BTreeSet<PathBuf>>,
    /// The variables of the `templatefile()` that is being filled in.
    pub template_variables: RefCell<Option<Scoped>>,
    depth: Cell<u32>,
    steps: Cell<u32>,
    /// While set, each conditional takes the branch that the next bit says.
    forced_branches: Cell<Option<u32>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(files: &Files, dir: &'a Path, env: &'a Environment) -> Self {
        Self {
            files: files.clone(),
            dir,
            env,
            includes: Vec::new(),
            files_read: RefCell::default(),
            template_variables: RefCell::default(),
            depth: Cell::new(0),
            steps: Cell::new(0),
            forced_branches: Cell::new(None),
        }
    }

    /// Only if all of it is known.
    pub fn text(&self, file: &Rc<ConfigFile>, value: &Value) -> Option<String> {
        self.partial_text(file, value)
            .filter(|text| !text.contains(UNKNOWN))
    }

    /// With `UNKNOWN` for each part of a template that is not known.
    pub fn partial_text(&self, file: &Rc<ConfigFile>, value: &Value) -> Option<String> {
        if let Value::Text(text) = self.force(Scoped(file.clone(), value.clone()))?.1 {
            Some(text)
        } else {
            None
        }
    }

    /// Its text under each outcome of its first few conditionals, and as it really is.
    pub fn possible_texts(&self, file: &Rc<ConfigFile>, value: &Value) -> Vec<String> {
        let outcomes = if matches!(value, Value::Text(_)) {
            0..0
        } else {
            0..16
        };
        let texts = outcomes.map(Some).chain([None]).filter_map(|bits| {
            self.forced_branches.set(bits);
            self.text(file, value)
        });
        texts.collect()
    }

    /// Evaluates as far as a text, a list or an object. The members of those are evaluated when they are used.
    pub fn force(&self, Scoped(file, value): Scoped) -> Option<Scoped> {
        match value {
            Value::Expression(expression) => self.expression(&file, &expression),
            Value::Unknown => None,
            value => Some(Scoped(file, value)),
        }
    }

    pub fn expression(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<Scoped> {
        let depth = self.depth.get();
        self.steps
            .set(if depth == 0 { 0 } else { self.steps.get() + 1 });
        (depth < DEEPEST && self.steps.get() < MOST_STEPS).then_some(())?;
        self.depth.set(depth + 1);
        let result = self.step(file, expression);
        self.depth.set(depth);
        result
    }

    pub fn text_of(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<String> {
        match self.expression(file, expression)?.1 {
            Value::Text(text) if !text.contains(UNKNOWN) => Some(text),
            _ => None,
        }
    }

    fn flag(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<bool> {
        self.text_of(file, expression)?.parse().ok()
    }

    fn step(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<Scoped> {
        let text = |text: String| Some(Scoped(file.clone(), Value::Text(text)));
        match expression {
            Expression::Parenthesis(inner) => self.expression(file, inner.inner()),
            Expression::StringTemplate(template) => text(self.template(file, template.iter())),
            Expression::HeredocTemplate(heredoc) => {
                text(self.template(file, heredoc.template.iter()))
            }
            Expression::Conditional(choice) => {
                let forced = self.forced_branches.get();
                self.forced_branches.set(forced.map(|bits| bits >> 1));
                let is_true = forced
                    .map(|bits| bits & 1 == 1)
                    .or_else(|| self.flag(file, &choice.cond_expr))?;
                self.expression(
                    file,
                    if is_true {
                        &choice.true_expr
                    } else {
                        &choice.false_expr
                    },
                )
            }
            Expression::UnaryOp(operation) if *operation.operator.value() == UnaryOperator::Not => {
                text((!self.flag(file, &operation.expr)?).to_string())
            }
            Expression::BinaryOp(operation) => {
                let sides = [&operation.lhs_expr, &operation.rhs_expr];
                let [left, right] = sides.map(|side| self.text_of(file, side));
                let result = match (operation.operator.value(), left?, right?) {
                    (BinaryOperator::Eq, left, right) => left == right,
                    (BinaryOperator::NotEq, left, right) => left != right,
                    (BinaryOperator::And, left, right) => {
                        left.parse().ok()? && right.parse().ok()?
                    }
                    (BinaryOperator::Or, left, right) => {
                        left.parse().ok()? || right.parse().ok()?
                    }
                    _ => return None,
                };
                text(result.to_string())
            }
            Expression::FuncCall(call) => functions::call(self, file, call),
            Expression::Variable(name) => {
                self.member(self.template_variables.borrow().clone()?, name.as_str())
            }
            Expression::Traversal(traversal) => {
                let mut keys = traversal
                    .operators
                    .iter()
                    .map(|operator| match operator.value() {
                        TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
                        TraversalOperator::Index(index) => self.text_of(file, index),
                        _ => None,
                    });
                let start = match traversal.expr.as_variable().map(|name| name.as_str()) {
                    Some("local") => {
                        let name = keys.next()??;
                        let node = file.named("locals").find_map(|locals| locals.get(&name))?;
                        self.force(Scoped(file.clone(), node.value.clone()))?
                    }
                    Some("include") => {
                        let bare = self.includes.iter().find(|(label, _)| label.is_empty());
                        let label = if bare.is_some() {
                            String::new()
                        } else {
                            keys.next()??
                        };
                        exposed(&self.includes.iter().find(|(other, _)| *other == label)?.1)
                    }
                    _ => self.expression(file, &traversal.expr)?,
                };
                keys.try_fold(start, |object, key| self.member(object, &key?))
            }
            other => Some(Scoped(file.clone(), hcl::value_of(other.clone())))
                .filter(|found| !matches!(found.1, Value::Expression(_))),
        }
    }

    pub fn member(&self, Scoped(file, value): Scoped, key: &str) -> Option<Scoped> {
        let member = match value {
            Value::Object(nodes) => nodes.into_iter().rfind(|node| node.key == key)?.value,
            Value::List(items) => items.into_iter().nth(key.parse().ok()?)?,
            _ => return None,
        };
        self.force(Scoped(file, member))
    }

    pub fn template<'t>(
        &self,
        file: &Rc<ConfigFile>,
        elements: impl Iterator<Item = &'t Element>,
    ) -> String {
        let inner = |template: &Template| self.template(file, template.iter());
        let mut text = String::new();
        for element in elements {
            let part = match element {
                Element::Literal(literal) => Some(literal.to_string()),
                Element::Interpolation(interpolation) => {
                    match self.expression(file, &interpolation.expr) {
                        Some(Scoped(_, Value::Text(part)))
                            if text.len() + part.len() <= LONGEST_TEXT =>
                        {
                            Some(part)
                        }
                        _ => None,
                    }
                }
                Element::Directive(directive) => match &**directive {
                    Directive::If(choice) => {
                        self.flag(file, &choice.if_expr.cond_expr)
                            .map(|is_true| match is_true {
                                true => inner(&choice.if_expr.template),
                                false => choice
                                    .else_expr
                                    .as_ref()
                                    .map_or(String::new(), |other| inner(&other.template)),
                            })
                    }
                    Directive::For(_) => None,
                },
            };
            text += &part.unwrap_or_else(|| format!("{UNKNOWN} "));
        }
        text
    }
}

/// A file as `include.NAME` and `read_terragrunt_config()` give it, of which only the locals are known.
pub fn exposed(file: &Rc<ConfigFile>) -> Scoped {
    let locals = Value::Object(
        file.named("locals")
            .flat_map(Node::members)
            .cloned()
            .collect(),
    );
    Scoped(
        file.clone(),
        Value::Object(vec![Node::new("locals", 0, locals)]),
    )
}
