//! The part of Terraform's language that is evaluated before any module is fetched. It is a subset
//! of terragrunt's, so one evaluator serves both.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::config_file::ConfigFile;
use super::evaluate::Evaluator;
use crate::base::hcl::{HclFile, Node, Value};
use crate::base::{Environment, Files};

/// The locals of one Terraform module, and the variables whose values are known.
pub struct Constants {
    locals: Rc<ConfigFile>,
    variables: BTreeMap<String, Value>,
}

/// The value of an expression.
pub struct Constant {
    /// The text, or `None` for `null`.
    pub text: Option<String>,
    pub depends_on_variables: bool,
}

impl Constants {
    /// `file` is any file of the module.
    pub fn new(file: HclFile, locals: Vec<Node>, variables: BTreeMap<String, Value>) -> Self {
        Self {
            locals: ConfigFile::of_locals(file, locals),
            variables,
        }
    }

    /// The value of `expression`, if that is a text or `null`, and all of it is known.
    pub fn evaluate(&self, files: &Files, expression: &Value) -> Option<Constant> {
        let no_environment = Environment::default();
        let mut evaluator = Evaluator::new(files, self.locals.folder(), &no_environment);
        evaluator.module_variables = Some(&self.variables);

        let value = evaluator.value(&self.locals, expression.clone())?;
        let text = match value.value {
            Value::Null => None,
            _ => Some(value.into_text()?),
        };
        Some(Constant {
            text,
            depends_on_variables: evaluator.take_variables_read().has_any,
        })
    }
}
