//! A tool's name, and the names that it goes by in other managers' files and variables.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::Os;
use crate::base::{Error, Result, unknown};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tool(Cow<'static, str>);

/// How other managers spell a built-in tool.
#[derive(Debug, Default, Clone, Copy)]
pub struct Aliases {
    /// Its name in asdf and mise, where that differs.
    pub plugin: Option<&'static str>,
    /// Its `owner/name` on GitHub, which mise accepts after a backend.
    pub repository: Option<&'static str>,
    pub switch_file: Option<&'static str>,
    /// The prefix of the variables of its tfenv-like manager.
    pub variable_prefix: Option<&'static str>,
    pub version_variable: Option<&'static str>,
}

impl Tool {
    pub const TERRAFORM: Self = Self(Cow::Borrowed("terraform"));
    pub const TOFU: Self = Self(Cow::Borrowed("tofu"));
    pub const TERRAGRUNT: Self = Self(Cow::Borrowed("terragrunt"));
    pub const KUSTOMIZE: Self = Self(Cow::Borrowed("kustomize"));
    pub const BUILT_IN: [Self; 4] = [Self::TERRAFORM, Self::TOFU, Self::TERRAGRUNT, Self::KUSTOMIZE];
    /// The shims that every home and image has had from the first release on. `setup` places all of `BUILT_IN`.
    pub const ALWAYS_SHIMMED: [Self; 2] = [Self::TERRAFORM, Self::KUSTOMIZE];

    /// The tool called `name`, which must be one of `known`.
    pub fn among(name: &str, known: &[Self]) -> Result<Self> {
        let found = name.parse().ok().filter(|tool| known.contains(tool));
        found.ok_or_else(|| unknown("tool", name, &known.iter().map(Self::name).collect::<Vec<_>>()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether it reads Terraform modules and runs providers.
    pub fn is_engine(&self) -> bool {
        *self == Self::TERRAFORM || *self == Self::TOFU
    }

    pub fn executable_name(&self, os: Os) -> String {
        format!("{self}{}", os.executable_suffix())
    }

    pub fn version_file(&self) -> String {
        format!(".{}-version", self.aliases().plugin.unwrap_or(self.name()))
    }

    pub fn version_variable(&self) -> String {
        format!("IACUP_{}_VERSION", self.0.to_ascii_uppercase().replace('-', "_"))
    }

    pub fn aliases(&self) -> Aliases {
        let none = Aliases::default();
        match self.name() {
            "terraform" => Aliases {
                repository: Some("hashicorp/terraform"),
                switch_file: Some(".tfswitchrc"),
                variable_prefix: Some("TFENV"),
                version_variable: Some("TFENV_TERRAFORM_VERSION"),
                ..none
            },
            "tofu" => Aliases {
                plugin: Some("opentofu"),
                repository: Some("opentofu/opentofu"),
                variable_prefix: Some("TOFUENV"),
                version_variable: Some("TOFUENV_TOFU_VERSION"),
                ..none
            },
            "terragrunt" => {
                Aliases { repository: Some("gruntwork-io/terragrunt"), switch_file: Some(".tgswitchrc"), ..none }
            }
            "kustomize" => Aliases { repository: Some("kubernetes-sigs/kustomize"), ..none },
            _ => none,
        }
    }
}

impl FromStr for Tool {
    type Err = Error;

    /// Checks only the form: the name becomes a file name. `Config::tool` says whether the tool is known.
    fn from_str(text: &str) -> Result<Self, Error> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'_');
        let well_formed =
            text.len() <= 64 && text.starts_with(|c: char| c.is_ascii_lowercase()) && text.bytes().all(allowed);
        match text {
            "opentofu" => Ok(Self::TOFU),
            _ if well_formed && !text.starts_with("iacup") => Ok(Self(Cow::Owned(text.to_owned()))),
            _ => Err(Error::new(format!("`{text}` is not a tool's name"))
                .help("a name has lower-case letters, digits, `-` and `_`, and does not begin with `iacup`")),
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
