//! What every command starts with, and the reading of the SPECs and platforms that many take.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Platform, Spec, Tool};

use crate::cli::printer::Printer;
use crate::ops::Services;

pub struct Context<'a> {
    pub services: &'a Services,
    pub printer: Printer<'a>,
    /// The tools that a SPEC may name.
    tools: Vec<Tool>,
}

impl<'a> Context<'a> {
    pub fn new(services: &'a Services, printer: Printer<'a>) -> Self {
        Self {
            services,
            printer,
            tools: services.settings.config.tools(),
        }
    }

    pub fn parse_spec(&self, text: &str) -> Result<Spec> {
        Spec::parse(text, &self.tools)
    }

    pub fn parse_specs(&self, texts: &[String]) -> Result<Vec<Spec>> {
        texts.iter().map(|text| self.parse_spec(text)).collect()
    }

    /// Reads SPECs among which `iacup` may name iacup's own release.
    pub fn parse_specs_or_iacup(&self, texts: &[String]) -> Result<Vec<Spec>> {
        texts
            .iter()
            .map(|text| Spec::parse_or_iacup(text, &self.tools))
            .collect()
    }

    /// Reads the SPECs of a command that gives each name one version, and refuses a repeated name.
    pub fn parse_distinct_specs(&self, texts: &[String]) -> Result<Vec<Spec>> {
        let specs = self.parse_specs(texts)?;
        let mut names = BTreeSet::new();
        for spec in &specs {
            if !names.insert(&spec.name) {
                let message = format!("{} is named twice", spec.name);
                return Err(Error::usage(message).help("give it one version"));
            }
        }
        Ok(specs)
    }
}

pub fn parse_platforms(names: &[String]) -> Result<Vec<Platform>> {
    names.iter().map(|name| name.parse()).collect()
}
