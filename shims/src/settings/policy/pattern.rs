//! One entry of a policy's lists: a SPEC whose address may hold `*`.

use super::subject::{Kind, Subject};
use crate::base::{Error, Result, closest};
use crate::model::{MODULE_PREFIX, Request, Tool, default_registry};

/// It borrows from its file, so that a long policy costs the shim few allocations.
#[derive(Debug)]
pub(super) struct Pattern {
    /// As it is written.
    pub text: &'static str,
    /// Where that is in the file.
    pub offset: usize,
    name: &'static str,
    scope: Scope,
    versions: Option<Box<Versions>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// `*`.
    Everything,
    Tool,
    /// Providers, rulesets and modules.
    Addresses,
    /// It begins with `module:`.
    Modules,
}

#[derive(Debug)]
struct Versions {
    text: &'static str,
    /// `None` for a module's branch or commit.
    request: Option<Request>,
}

/// Refuses a name that is nearly that of one of the first four tools. Any other may be a tool that only some users define.
pub(super) fn tool_named(name: &str) -> Result<Tool> {
    const MEANT: [&str; 5] = ["terraform", "tofu", "opentofu", "terragrunt", "kustomize"];
    let tool = name.parse()?;
    match (!MEANT.contains(&name))
        .then(|| closest(name, &MEANT))
        .flatten()
        .filter(|meant| !name.starts_with(meant))
    {
        Some(meant) => {
            Err(Error::new(format!("unknown tool `{name}`"))
                .help(format!("did you mean `{meant}`?")))
        }
        None => Ok(tool),
    }
}

fn is_address(name: &str) -> bool {
    let (mut has_slash, mut previous) = (false, b'/');
    for byte in name.bytes() {
        let is_odd = byte <= b' ' || matches!(byte, b'?' | b'\\' | b',' | b'[' | b'{' | b'#');
        // A colon may only come before a port.
        if is_odd
            || (byte == b'/' && previous == b'/')
            || (previous == b':' && !matches!(byte, b'0'..=b'9' | b'*'))
        {
            return false;
        }
        (has_slash, previous) = (has_slash || byte == b'/', byte);
    }
    has_slash && previous != b'/'
}

impl Pattern {
    pub fn parse(text: &'static str, offset: usize) -> Result<Self> {
        let of_module = text.strip_prefix(MODULE_PREFIX);
        let rest = of_module.unwrap_or(text);
        let (name, versions) = match rest.bytes().position(|byte| byte == b'@') {
            Some(at) => (rest[..at].trim_end(), Some(rest[at + 1..].trim_start())),
            None => (rest, None),
        };
        let scope = match name {
            _ if of_module.is_some() && (name == "*" || is_address(name)) => Scope::Modules,
            _ if is_address(name) => Scope::Addresses,
            "*" => Scope::Everything,
            _ if of_module.is_none()
                && !name.contains(['/', '.', ':', '*'])
                && !rest.contains('/') =>
            {
                tool_named(name).map(|_| Scope::Tool)?
            }
            _ => {
                // The text is not repeated, as a URL may hold a password.
                return Err(Error::new("this is neither a tool nor an address").help(
                    "write it like terraform, hashicorp/aws or github.com/acme/*, with no scheme, login or `//`",
                ));
            }
        };
        let name = if name == "opentofu" {
            "tofu"
        } else {
            name.strip_suffix(".git").unwrap_or(name)
        };
        let versions = versions
            .map(|text| Versions::parse(text, scope).map(Box::new))
            .transpose()?;
        Ok(Self {
            text,
            offset,
            name,
            scope,
            versions,
        })
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    pub fn tool(&self) -> Option<&str> {
        (self.scope == Scope::Tool).then_some(self.name)
    }

    pub fn has_versions(&self) -> bool {
        self.versions.is_some()
    }

    /// Whether it names `subject`, in some version.
    pub fn names(&self, Subject { kind, name, .. }: &Subject) -> bool {
        match (self.scope, kind) {
            (_, Kind::Iacup) => false,
            (Scope::Everything, _) => true,
            (Scope::Tool, Kind::Tool) => self.name == name,
            // A ruleset's name is its source, and then the label that the repository gives it.
            (Scope::Addresses, Kind::Ruleset) => {
                self.names_address(name)
                    || name
                        .rsplit_once('/')
                        .is_some_and(|(source, _)| self.names_address(source))
            }
            (Scope::Addresses, Kind::Provider | Kind::Module) | (Scope::Modules, Kind::Module) => {
                self.name == "*" || self.names_address(name)
            }
            _ => false,
        }
    }

    /// One with versions does not match a subject whose version is still open.
    pub fn matches(&self, subject: &Subject) -> bool {
        self.names(subject)
            && self
                .versions
                .as_ref()
                .is_none_or(|versions| versions.include(subject))
    }

    /// With no host, it means either public registry.
    fn names_address(&self, address: &str) -> bool {
        let in_public_registry = || {
            let rest = |tool: &Tool| {
                address
                    .strip_prefix(default_registry(tool))?
                    .strip_prefix('/')
            };
            rest(&Tool::TERRAFORM).or_else(|| rest(&Tool::TOFU))
        };
        let mut first_part = self.name.bytes().take_while(|byte| *byte != b'/');
        let has_host = first_part.any(|byte| byte == b'.' || byte == b':')
            || self.name.starts_with("localhost/");
        let path = if has_host {
            Some(address)
        } else {
            in_public_registry()
        };
        path.is_some_and(|path| is_match(self.name.as_bytes(), path.as_bytes()))
    }
}

/// `*` stands for any characters but `/`. At the end, `/*` stands for all that is below.
fn is_match(pattern: &[u8], text: &[u8]) -> bool {
    let (mut at, mut read, mut last_star) = (0, 0, None);
    while read < text.len() {
        match (pattern.get(at), last_star) {
            (Some(b'*'), _) if at + 1 == pattern.len() && pattern.ends_with(b"/*") => return true,
            (Some(b'*'), _) => (at, last_star) = (at + 1, Some((at + 1, read))),
            (Some(byte), _) if byte.eq_ignore_ascii_case(&text[read]) => {
                (at, read) = (at + 1, read + 1)
            }
            (_, Some((after, from))) if text[from] != b'/' => {
                (at, read, last_star) = (after, from + 1, Some((after, from + 1)))
            }
            _ => return false,
        }
    }
    pattern[at..].iter().all(|byte| *byte == b'*')
}

impl Versions {
    fn parse(text: &'static str, scope: Scope) -> Result<Self> {
        let is_reference = scope == Scope::Modules
            && text.starts_with(char::is_alphanumeric)
            && !text.contains([' ', ',', ':']);
        match text.parse() {
            Ok(request @ (Request::Exact(_) | Request::Prefix(_) | Request::Constraint(_))) => {
                Ok(Self {
                    text,
                    request: Some(request),
                })
            }
            _ if is_reference => Ok(Self {
                text,
                request: None,
            }),
            _ => Err(Error::new(format!(
                "`{text}` is not a version, a prefix or a constraint"
            ))
            .help("write it like terraform@1.6.0, terraform@1.6 or \"terraform@>= 1.6\"")),
        }
    }

    /// A pre-release counts as its release too, so that `>= 1.6` covers 1.6.0-rc1.
    fn include(
        &self,
        Subject {
            version, reference, ..
        }: &Subject,
    ) -> bool {
        let both = self.request.as_ref().zip(version.as_ref());
        both.is_some_and(|(request, version)| {
            request.admits(version) || request.admits(&version.without_prerelease())
        }) || reference.as_deref() == Some(self.text)
    }
}
