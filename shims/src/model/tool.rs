//! A tool's name, and the names that it goes by in other managers' files and variables.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::Os;
use crate::base::{Error, Result, unknown};

/// Two tools are the same if their names are. One that comes from `Config` also knows its other names.
#[derive(Debug, Clone)]
pub struct Tool {
    name: Cow<'static, str>,
    other_names: &'static [&'static str],
}

/// How other managers spell a built-in tool.
#[derive(Debug, Default, Clone, Copy)]
pub struct Aliases {
    /// Its name in asdf and mise, where that differs.
    pub plugin: Option<&'static str>,
    pub switch_file: Option<&'static str>,
    /// The prefix of the variables of its tfenv-like manager.
    pub variable_prefix: Option<&'static str>,
    pub version_variable: Option<&'static str>,
}

impl Tool {
    // Written out, so that a reference to one of these four lasts for the whole program.
    pub const TERRAFORM: Self = Self {
        name: Cow::Borrowed("terraform"),
        other_names: &["aqua:hashicorp/terraform"],
    };
    pub const TOFU: Self = Self {
        name: Cow::Borrowed("tofu"),
        other_names: &["aqua:opentofu/opentofu"],
    };
    pub const TERRAGRUNT: Self = Self {
        name: Cow::Borrowed("terragrunt"),
        other_names: &["aqua:gruntwork-io/terragrunt"],
    };
    pub const KUSTOMIZE: Self = Self {
        name: Cow::Borrowed("kustomize"),
        other_names: &["aqua:kubernetes-sigs/kustomize"],
    };
    pub const HELM: Self = Self::named("helm", &["aqua:helm/helm"]);
    pub const TFLINT: Self = Self::named("tflint", &["aqua:terraform-linters/tflint"]);
    pub const BUILT_IN: [Self; 4] = [
        Self::TERRAFORM,
        Self::TOFU,
        Self::TERRAGRUNT,
        Self::KUSTOMIZE,
    ];
    /// These are built in too, but a user may redefine one, and a repository says which of them iacup manages.
    pub const COMPANIONS: [Self; 8] = [
        Self::named("conftest", &["aqua:open-policy-agent/conftest"]),
        Self::HELM,
        Self::named(
            "kubectl",
            &[
                "aqua:kubernetes/kubernetes/kubectl",
                "aqua:kubernetes/kubectl",
            ],
        ),
        Self::named("packer", &["aqua:hashicorp/packer"]),
        Self::named("sops", &["aqua:getsops/sops", "aqua:mozilla/sops"]),
        Self::named("terraform-docs", &["aqua:terraform-docs/terraform-docs"]),
        Self::TFLINT,
        Self::named("trivy", &["aqua:aquasecurity/trivy"]),
    ];
    /// The shims that every home and image has had from the first release on. `setup` places all of `BUILT_IN`.
    pub const ALWAYS_SHIMMED: [Self; 2] = [Self::TERRAFORM, Self::KUSTOMIZE];

    const fn named(name: &'static str, other_names: &'static [&'static str]) -> Self {
        Self {
            name: Cow::Borrowed(name),
            other_names,
        }
    }

    pub fn with_other_names(self, other_names: &'static [&'static str]) -> Self {
        Self {
            other_names,
            ..self
        }
    }

    /// The tool called `name`, if it is one of `known`.
    pub fn find<'a>(name: &str, known: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let name = if name == "opentofu" { "tofu" } else { name };
        known.into_iter().find(|tool| tool.name() == name).cloned()
    }

    /// The tool called `name`, which must be one of `known`.
    pub fn among(name: &str, known: &[Self]) -> Result<Self> {
        Self::find(name, known).ok_or_else(|| {
            let error = unknown(
                "tool",
                name,
                &known.iter().map(Self::name).collect::<Vec<_>>(),
            );
            error.help("or define it as [tool.NAME] in config.toml")
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What asdf and mise also call it: a plugin's name, or a backend's, such as `aqua:helm/helm`.
    pub fn other_names(&self) -> &'static [&'static str] {
        self.other_names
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
        format!(
            "IACUP_{}_VERSION",
            self.name.to_ascii_uppercase().replace('-', "_")
        )
    }

    pub fn aliases(&self) -> Aliases {
        let none = Aliases::default();
        match self.name() {
            "terraform" => Aliases {
                switch_file: Some(".tfswitchrc"),
                variable_prefix: Some("TFENV"),
                version_variable: Some("TFENV_TERRAFORM_VERSION"),
                ..none
            },
            "tofu" => Aliases {
                plugin: Some("opentofu"),
                variable_prefix: Some("TOFUENV"),
                version_variable: Some("TOFUENV_TOFU_VERSION"),
                ..none
            },
            "terragrunt" => Aliases {
                switch_file: Some(".tgswitchrc"),
                ..none
            },
            _ => none,
        }
    }
}

impl FromStr for Tool {
    type Err = Error;

    /// Checks only the form: the name becomes a file name. `Config::tool` says whether the tool is known.
    fn from_str(text: &str) -> Result<Self, Error> {
        let allowed = |byte: u8| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'_')
        };
        let well_formed = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.bytes().all(allowed);
        match text {
            "opentofu" => Ok(Self::TOFU),
            _ if well_formed && !text.starts_with("iacup") => {
                Ok(Self { name: Cow::Owned(text.to_owned()), other_names: &[] })
            }
            _ => Err(Error::new(format!("`{text}` is not a tool's name"))
                .help("a name has lower-case letters, digits, `-` and `_`, and does not begin with `iacup`")),
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Tool {}

impl Ord for Tool {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl PartialOrd for Tool {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Tool {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
