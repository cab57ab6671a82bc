//! Evaluates the expressions of a terragrunt configuration that need no state, no network and no
//! other program. Every other expression gives `None`, which callers report as a gap.
//!
//! Evaluation is lazy. A list or an object keeps its members as expressions until one is used, so a
//! member that iacup cannot evaluate does not spoil the others. A boolean is the text `true` or
//! `false`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::Decorated;
use hcl_edit::expr::{BinaryOp, BinaryOperator, Conditional, Traversal, UnaryOperator};
use hcl_edit::template::{Directive, Element, IfDirective, Template};

use super::config_file::ConfigFile;
use super::functions;
use crate::base::hcl::{self, Expression, Node, TraversalOperator, Value};
use crate::base::{Environment, Files};

/// The text that stands in a generated file for what could not be evaluated. Most of that, such as
/// a region, does not matter.
pub const UNKNOWN: &str = "iacup_cannot_evaluate";

// These limits are needed because locals can refer to each other in a circle, or double at every
// step.
const DEEPEST: u32 = 48;
const MOST_STEPS: u32 = 20_000;
const LONGEST_TEXT: usize = 4 << 20;

/// The number of conditionals whose every outcome `possible_texts` tries.
const FORCED_CONDITIONALS: u32 = 4;

/// A value, and the file that its expressions are evaluated in. That file gives `local` and the
/// path functions their meaning.
#[derive(Clone)]
pub struct Scoped {
    pub file: Rc<ConfigFile>,
    pub value: Value,
}

impl Scoped {
    fn new(file: &Rc<ConfigFile>, value: Value) -> Self {
        let file = file.clone();
        Self { file, value }
    }

    pub fn text(file: &Rc<ConfigFile>, text: String) -> Self {
        Self::new(file, Value::Text(text))
    }

    fn boolean(file: &Rc<ConfigFile>, is_true: bool) -> Self {
        Self::text(file, is_true.to_string())
    }

    /// A file as `include.NAME` and `read_terragrunt_config()` give it. Only its locals are known.
    pub fn config(file: &Rc<ConfigFile>) -> Self {
        let members = file.named("locals").flat_map(Node::members);
        let locals = Node::new("locals", 0, Value::Object(members.cloned().collect()));
        Self::new(file, Value::Object(vec![locals]))
    }

    /// The value if it is a text, with `UNKNOWN` for each part that is not known.
    fn into_partial_text(self) -> Option<String> {
        match self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value if it is a text, and all of it is known.
    pub fn into_text(self) -> Option<String> {
        self.into_partial_text()
            .filter(|text| !text.contains(UNKNOWN))
    }
}

/// An `include` block whose file was found.
pub struct Include {
    /// The block's label, which is empty if it has none.
    pub label: String,
    pub file: Rc<ConfigFile>,
}

/// The variables that an evaluation asked for. Another shell may give it another result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VariablesRead {
    pub has_any: bool,
    /// The environment variables that are not set, and have no default.
    pub unset: BTreeSet<String>,
}

impl VariablesRead {
    pub fn add(&mut self, more: Self) {
        self.has_any |= more.has_any;
        self.unset.extend(more.unset);
    }
}

/// Evaluates expressions for one unit.
pub struct Evaluator<'a> {
    pub files: Files,
    /// The unit's folder.
    pub dir: &'a Path,
    pub env: &'a Environment,
    /// The unit's includes, in the order in which they are written.
    pub includes: Vec<Include>,
    /// The values of `var.NAME`. Only a Terraform module has these, and it has no terragrunt
    /// functions.
    pub module_variables: Option<&'a BTreeMap<String, Value>>,
    variables_read: RefCell<VariablesRead>,
    /// The files that `file()` and the like have read.
    files_read: RefCell<BTreeSet<PathBuf>>,
    /// The variables of the `templatefile()` that is being filled in.
    template_variables: RefCell<Option<Scoped>>,
    /// The number of expressions that are being evaluated, one inside another.
    depth: Cell<u32>,
    /// The number of expressions that have been evaluated for the outermost one.
    steps: Cell<u32>,
    /// While this is set, each conditional takes the branch that its next bit says.
    forced_branches: Cell<Option<u32>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(files: &Files, dir: &'a Path, env: &'a Environment) -> Self {
        Self {
            files: files.clone(),
            dir,
            env,
            includes: Vec::new(),
            module_variables: None,
            variables_read: RefCell::default(),
            files_read: RefCell::default(),
            template_variables: RefCell::default(),
            depth: Cell::new(0),
            steps: Cell::new(0),
            forced_branches: Cell::new(None),
        }
    }

    /// Evaluates `value` as far as a text, a list or an object.
    pub fn value(&self, file: &Rc<ConfigFile>, value: Value) -> Option<Scoped> {
        match value {
            Value::Expression(expression) => self.expression(file, &expression),
            Value::Unknown => None,
            constant => Some(Scoped::new(file, constant)),
        }
    }

    /// The text of `value`, if all of it is known.
    pub fn text(&self, file: &Rc<ConfigFile>, value: &Value) -> Option<String> {
        self.value(file, value.clone())?.into_text()
    }

    /// The text of the argument `key`, if `block` has it and all of it is known.
    pub fn argument_text(&self, file: &Rc<ConfigFile>, block: &Node, key: &str) -> Option<String> {
        self.text(file, &block.get(key)?.value)
    }

    /// The text of `value`, with `UNKNOWN` for each part of a template that is not known.
    pub fn partial_text(&self, file: &Rc<ConfigFile>, value: &Value) -> Option<String> {
        self.value(file, value.clone())?.into_partial_text()
    }

    /// The text of `value` under each outcome of its first few conditionals, and as it really is.
    pub fn possible_texts(&self, file: &Rc<ConfigFile>, value: &Value) -> Vec<String> {
        let mut texts = Vec::new();
        if !matches!(value, Value::Text(_)) {
            for branches in 0..(1 << FORCED_CONDITIONALS) {
                self.forced_branches.set(Some(branches));
                if let Some(text) = self.text(file, value) {
                    texts.push(text);
                }
            }
            self.forced_branches.set(None);
        }

        if let Some(text) = self.text(file, value) {
            texts.push(text);
        }
        texts
    }

    /// The files that functions have read in all the evaluations so far.
    pub fn files_read(&self) -> BTreeSet<PathBuf> {
        self.files_read.borrow().clone()
    }

    /// The variables that have been asked for since this was last called.
    pub fn take_variables_read(&self) -> VariablesRead {
        self.variables_read.take()
    }

    pub fn note_variable_read(&self) {
        self.variables_read.borrow_mut().has_any = true;
    }

    pub fn note_unset_variable(&self, name: String) {
        self.variables_read.borrow_mut().unset.insert(name);
    }

    pub fn note_file_read(&self, path: &Path) {
        self.files_read.borrow_mut().insert(path.to_owned());
    }

    /// Evaluates `expression` as far as a text, a list or an object. All recursion must pass
    /// through here, since this is what keeps it within the limits.
    pub fn expression(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<Scoped> {
        let depth = self.depth.get();
        let steps = if depth == 0 { 0 } else { self.steps.get() + 1 };
        self.steps.set(steps);
        if depth >= DEEPEST || steps >= MOST_STEPS {
            return None;
        }

        self.depth.set(depth + 1);
        let result = self.by_kind(file, expression);
        self.depth.set(depth);
        result
    }

    /// The text of `expression`, if all of it is known.
    pub fn text_of(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<String> {
        self.expression(file, expression)?.into_text()
    }

    fn is_true(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<bool> {
        self.text_of(file, expression)?.parse().ok()
    }

    fn by_kind(&self, file: &Rc<ConfigFile>, expression: &Expression) -> Option<Scoped> {
        match expression {
            Expression::Parenthesis(parenthesis) => self.expression(file, parenthesis.inner()),
            Expression::StringTemplate(template) => {
                let text = self.template(file, template.iter());
                Some(Scoped::text(file, text))
            }
            Expression::HeredocTemplate(heredoc) => {
                let text = self.template(file, heredoc.template.iter());
                Some(Scoped::text(file, text))
            }
            Expression::Conditional(conditional) => self.conditional(file, conditional),
            Expression::UnaryOp(operation) if *operation.operator.value() == UnaryOperator::Not => {
                let operand = self.is_true(file, &operation.expr)?;
                Some(Scoped::boolean(file, !operand))
            }
            Expression::BinaryOp(operation) => self.binary_operation(file, operation),
            Expression::FuncCall(call) => functions::call(self, file, call),
            Expression::Variable(name) => self.template_variable(name.as_str()),
            Expression::Traversal(traversal) => self.traversal(file, traversal),
            _ => match hcl::value_of(expression.clone()) {
                Value::Expression(_) => None,
                constant => Some(Scoped::new(file, constant)),
            },
        }
    }

    fn conditional(&self, file: &Rc<ConfigFile>, conditional: &Conditional) -> Option<Scoped> {
        let condition = match self.forced_branches.get() {
            Some(branches) => {
                self.forced_branches.set(Some(branches >> 1));
                branches & 1 == 1
            }
            None => self.is_true(file, &conditional.cond_expr)?,
        };

        if condition {
            self.expression(file, &conditional.true_expr)
        } else {
            self.expression(file, &conditional.false_expr)
        }
    }

    fn binary_operation(&self, file: &Rc<ConfigFile>, operation: &BinaryOp) -> Option<Scoped> {
        // The right side is evaluated even if the left is not known, so that the files that it
        // reads are noted.
        let left = self.text_of(file, &operation.lhs_expr);
        let right = self.text_of(file, &operation.rhs_expr);
        let left = left?;
        let right = right?;

        let result = match operation.operator.value() {
            BinaryOperator::Eq => left == right,
            BinaryOperator::NotEq => left != right,
            BinaryOperator::And => left.parse().ok()? && right.parse().ok()?,
            BinaryOperator::Or => left.parse().ok()? || right.parse().ok()?,
            _ => return None,
        };
        Some(Scoped::boolean(file, result))
    }

    /// A bare name has a meaning only inside a `templatefile()`.
    fn template_variable(&self, name: &str) -> Option<Scoped> {
        // The borrow must end here, since the variable may itself call `templatefile()`.
        let variables = self.template_variables.borrow().clone()?;
        self.member(variables, name)
    }

    /// Evaluates a chain of lookups, such as `local.common.locals["region"]`.
    fn traversal(&self, file: &Rc<ConfigFile>, traversal: &Traversal) -> Option<Scoped> {
        let mut lookups = traversal.operators.iter();
        let first_word = traversal.expr.as_variable().map(|name| name.as_str());

        let mut value = match first_word {
            Some("local") => {
                let name = self.key(file, lookups.next()?)?;
                self.local(file, &name)?
            }
            Some("var") if self.module_variables.is_some() => {
                let name = self.key(file, lookups.next()?)?;
                self.note_variable_read();
                self.value(file, self.module_variables?.get(&name)?.clone())?
            }
            // An `include` block that has no label is `include` itself.
            Some("include") => match self.included_config("") {
                Some(config) => config,
                None => {
                    let label = self.key(file, lookups.next()?)?;
                    self.included_config(&label)?
                }
            },
            _ => self.expression(file, &traversal.expr)?,
        };

        for lookup in lookups {
            let key = self.key(file, lookup)?;
            value = self.member(value, &key)?;
        }
        Some(value)
    }

    /// The name or index that one lookup asks for. A splat has none.
    fn key(&self, file: &Rc<ConfigFile>, lookup: &Decorated<TraversalOperator>) -> Option<String> {
        match lookup.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
            TraversalOperator::Index(index) => self.text_of(file, index),
            _ => None,
        }
    }

    fn local(&self, file: &Rc<ConfigFile>, name: &str) -> Option<Scoped> {
        let local = file.named("locals").find_map(|locals| locals.get(name))?;
        self.value(file, local.value.clone())
    }

    fn included_config(&self, label: &str) -> Option<Scoped> {
        let mut includes = self.includes.iter();
        let include = includes.find(|include| include.label == label)?;
        Some(Scoped::config(&include.file))
    }

    /// Evaluates one member of an object or a list.
    fn member(&self, collection: Scoped, key: &str) -> Option<Scoped> {
        let member = match collection.value {
            Value::Object(nodes) => nodes.into_iter().rfind(|node| node.key == key)?.value,
            Value::List(items) => items.into_iter().nth(key.parse().ok()?)?,
            _ => return None,
        };
        self.value(&collection.file, member)
    }

    /// Fills in the template of a `templatefile()`, whose bare names are members of `variables`.
    pub fn template_with_variables(
        &self,
        file: &Rc<ConfigFile>,
        template: &Template,
        variables: Option<Scoped>,
    ) -> String {
        let outer_variables = self.template_variables.replace(variables);
        let text = self.template(file, template.iter());
        self.template_variables.replace(outer_variables);
        text
    }

    /// Fills in a template, with `UNKNOWN` for each part that is not known.
    fn template<'t>(
        &self,
        file: &Rc<ConfigFile>,
        elements: impl Iterator<Item = &'t Element>,
    ) -> String {
        let mut text = String::new();
        for element in elements {
            let part = match element {
                Element::Literal(literal) => Some(literal.to_string()),
                Element::Interpolation(interpolation) => self
                    .expression(file, &interpolation.expr)
                    .and_then(Scoped::into_partial_text)
                    .filter(|part| text.len() + part.len() <= LONGEST_TEXT),
                Element::Directive(directive) => match &**directive {
                    Directive::If(directive) => self.if_directive(file, directive),
                    Directive::For(_) => None,
                },
            };
            text += &part.unwrap_or_else(|| format!("{UNKNOWN} "));
        }
        text
    }

    fn if_directive(&self, file: &Rc<ConfigFile>, directive: &IfDirective) -> Option<String> {
        if self.is_true(file, &directive.if_expr.cond_expr)? {
            return Some(self.template(file, directive.if_expr.template.iter()));
        }
        match &directive.else_expr {
            Some(otherwise) => Some(self.template(file, otherwise.template.iter())),
            None => Some(String::new()),
        }
    }
}
