//! Each root's tools, providers and modules, with the version that it has and every line that has a say in it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use iacup_shims::base::{Location, Result};
use iacup_shims::model::{
    MODULE_PREFIX, ModuleKey, ModuleRequest, Origin, PackageName, Pin, ProviderAddress, Request,
    Tool, Version,
};
use iacup_shims::project::{LockedModule, ModuleNeeds, ProjectReader, Requirement, TERRAFORM_LOCK};
use iacup_shims::resolve::{Dependency, Engine};

use super::rule::Rule;
use crate::plan::{ModuleUse, Root, RootId, ToolUse, UsedModule, lock_file_for};
use crate::sources::{ModuleOrigin, RemoteModule, Sources, VersionTag};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Package(PackageName),
    /// By its address.
    Module(String),
}

pub struct Use<'a> {
    pub root: &'a Root,
    pub subject: Subject,
    /// `None` if no lock and no exact pin or constraint holds it at one, and for a Git ref that is not a version.
    pub current: Option<Version>,
    pub lines: Vec<Line>,
    /// A lock file and its entry. Uses that share one have the same version.
    pub entry: Option<(PathBuf, String)>,
}

pub enum Subject {
    /// A tool, a ruleset or a pin in `[providers]`, which `iacup.lock` holds.
    Pinned(Dependency),
    /// A provider that `.terraform.lock.hcl` holds.
    Provider(Dependency),
    Module(Box<Module>),
}

pub struct Module {
    pub used: ModuleUse,
    pub remote: RemoteModule,
    pub locked: Option<LockedModule>,
    /// Its Git ref, if that holds a version.
    pub tag: Option<VersionTag>,
}

#[derive(Clone)]
pub struct Line {
    pub location: Location,
    pub rule: Rule,
    pub kind: LineKind,
}

#[derive(Clone, PartialEq)]
pub enum LineKind {
    Pin,
    /// One that agrees with the pin and is hidden by it. Teammates with another manager go by it, so it moves too.
    WeakerPin,
    Constraint,
    /// A module's `version`, or its `ref`.
    Call,
    /// It cannot be edited, for this reason.
    Fixed(String),
}

/// It is the same before and after an upgrade.
pub type UseId = (RootId, Name, bool, Option<Location>);

impl Use<'_> {
    pub fn name(&self) -> Name {
        match &self.subject {
            Subject::Pinned(dependency) | Subject::Provider(dependency) => {
                Name::Package(dependency.name.clone())
            }
            Subject::Module(module) => Name::Module(module.used.key.address.clone()),
        }
    }

    pub fn module(&self) -> Option<&Module> {
        if let Subject::Module(module) = &self.subject {
            Some(module)
        } else {
            None
        }
    }

    pub fn id(&self) -> UseId {
        let call = self.module().map(|module| module.used.location.clone());
        (
            self.root.id(),
            self.name(),
            matches!(self.subject, Subject::Pinned(_)),
            call,
        )
    }

    /// `version` as the repository writes it, which for a module in Git is a tag.
    pub fn label(&self, version: &Version) -> String {
        let tag = self.module().and_then(|module| module.tag.as_ref());
        format!("{}{version}", tag.map_or("", |tag| &tag.prefix))
    }
}

impl Line {
    pub fn refuses(&self, version: &Version) -> bool {
        self.kind != LineKind::WeakerPin && !self.rule.admits(version)
    }
}

impl Name {
    /// The `kind` of JSON reports.
    pub fn kind(&self) -> &'static str {
        if let Self::Package(name) = self {
            name.kind()
        } else {
            "module"
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Package(name) => name.fmt(f),
            Self::Module(address) => write!(f, "{MODULE_PREFIX}{address}"),
        }
    }
}

/// Its tools, rulesets and providers. Pins and code that cannot be read are left out, and are errors or gaps.
pub fn packages_of<'a>(
    sources: &Sources,
    reader: &ProjectReader<'_>,
    root: &'a Root,
) -> Result<Vec<Use<'a>>> {
    let tools = root
        .tools
        .iter()
        .filter_map(|used| tool(sources, reader, root, used));
    let rulesets = root
        .rulesets
        .dependencies
        .iter()
        .map(|ruleset| pinned(sources, root, ruleset, Vec::new()));
    let mut uses = Vec::from_iter(tools.chain(rulesets));

    let engine = root.engine_offline(&sources.settings);
    for pin in root.pinned_providers(&engine)? {
        let lines = match pin.name.as_provider() {
            Some(address) if !engine.has_lock_file() => {
                provider_lines(sources, root, address, &engine)
            }
            _ => Vec::new(),
        };
        uses.push(pinned(sources, root, &pin, lines));
    }
    if !engine.has_lock_file() {
        return Ok(uses);
    }
    let Ok(required) = root.required_providers(&sources.settings.env) else {
        return Ok(uses);
    };
    let lock = root.terraform_lock()?;
    let of_unread_modules = lock
        .iter()
        .flat_map(|lock| lock.entries.keys())
        .filter(|_| !required.is_complete());
    for address in BTreeSet::from_iter(required.providers.keys().chain(of_unread_modules)) {
        let dependency = Dependency::provider(
            address,
            Request::Latest,
            Origin::CommandLine,
            &engine,
            &root.policy,
        );
        let locked = lock
            .and_then(|lock| lock.entries.get(address))
            .map(|entry| entry.version.clone());
        let exact = || required.providers.get(address)?.combined().exact().cloned();
        let file = root.files.real_path(&root.path.join(TERRAFORM_LOCK));
        uses.extend((!sources.is_in_own_folder(&dependency)).then(|| Use {
            root,
            current: locked.or_else(exact),
            lines: provider_lines(sources, root, address, &engine),
            entry: file.map(|file| (file, address.to_string())),
            subject: Subject::Provider(dependency),
        }));
    }
    Ok(uses)
}

fn pinned<'a>(
    sources: &Sources,
    root: &'a Root,
    dependency: &Dependency,
    mut lines: Vec<Line>,
) -> Use<'a> {
    let Dependency {
        pin, requirements, ..
    } = dependency;
    let locked = || dependency.locked().map(|entry| entry.version.clone());
    let current = pin
        .request
        .exact()
        .cloned()
        .or_else(locked)
        .or_else(|| requirements.combined()?.exact());
    lines.splice(..0, pin_line(pin, LineKind::Pin));
    let lock = root
        .lock_path
        .as_ref()
        .map(|path| lock_file_for(&sources.settings, Some(path.clone())));
    let entry = lock
        .filter(|_| pin.request.is_floating())
        .map(|path| (path, dependency.key().to_string()));
    Use {
        root,
        subject: Subject::Pinned(dependency.clone()),
        current,
        lines,
        entry,
    }
}

fn pin_line(Pin { request, origin }: &Pin, kind: LineKind) -> Option<Line> {
    let Origin::File(location) = origin else {
        return None;
    };
    let rule = match request {
        Request::Provider(constraint) => Rule::ProviderPin(constraint.clone()),
        other => Rule::Pin(other.clone()),
    };
    Some(Line {
        location: location.clone(),
        rule,
        kind,
    })
}

fn tool<'a>(
    sources: &Sources,
    reader: &ProjectReader<'_>,
    root: &'a Root,
    used: &ToolUse,
) -> Option<Use<'a>> {
    let dependency = used
        .dependency
        .as_ref()
        .ok()
        .filter(|it| !it.pin.request.is_system() && !root.leaves_open(it))?;
    // With no pin, OpenTofu is held to the constraints that it would ignore, as `select` holds it.
    let is_unpinned = matches!(dependency.pin.origin, Origin::Module(_));
    let mut lines = Vec::from_iter(used.requirements.all.iter().map(|requirement| Line {
        location: requirement.location.clone(),
        rule: if is_unpinned {
            Rule::Constraint(requirement.constraint.clone())
        } else {
            Rule::Required(requirement.clone())
        },
        kind: LineKind::Constraint,
    }));
    if used.tool == root.engine {
        let rule = |needs: &ModuleNeeds, call: &Location| {
            Some(Rule::Required(Requirement::of_module(
                needs.required_version.clone()?,
                call.clone(),
                &root.engine,
            )))
        };
        lines.extend(remote_lines(sources, root, rule));
    }
    let mut found = pinned(sources, root, dependency, lines);
    if let (Request::MinRequired, Origin::File(location)) =
        (&dependency.pin.request, &dependency.pin.origin)
    {
        let kind =
            LineKind::Fixed("it is `min-required`, which follows the lowest constraint".to_owned());
        found.lines[0] = Line {
            location: location.clone(),
            rule: Rule::Pin(Request::Exact(found.current.clone()?)),
            kind,
        };
    }
    if let Ok(Some((_, dir))) = reader.nearest_pin(&root.path, &used.tool) {
        let agrees = |other: &Pin| {
            other.request == dependency.pin.request
                || found
                    .current
                    .as_ref()
                    .is_some_and(|it| other.request.admits(it))
        };
        let weaker = Vec::from_iter(
            reader
                .pins_in(dir, &used.tool)
                .skip(1)
                .flatten()
                .filter(agrees),
        );
        found.lines.extend(
            weaker
                .iter()
                .filter_map(|pin| pin_line(pin, LineKind::WeakerPin)),
        );
    }
    Some(found)
}

/// What the root's remote modules ask for, at the lines that call them.
fn remote_lines(
    sources: &Sources,
    root: &Root,
    rule: impl Fn(&ModuleNeeds, &Location) -> Option<Rule>,
) -> Vec<Line> {
    let line = |UsedModule { used, locked }: &UsedModule| {
        let (entry, needs) = locked.as_ref()?;
        let kind = LineKind::Fixed(format!("that is written in {}", entry.release(&used.key)));
        Some(Line {
            location: used.location.clone(),
            rule: rule(needs, &used.location)?,
            kind,
        })
    };
    root.modules(&sources.settings.env)
        .into_iter()
        .flatten()
        .flat_map(|all| &all.modules)
        .filter_map(line)
        .collect()
}

fn provider_lines(
    sources: &Sources,
    root: &Root,
    address: &ProviderAddress,
    engine: &Engine,
) -> Vec<Line> {
    let Ok(required) = root.required_providers(&sources.settings.env) else {
        return Vec::new();
    };
    let of_modules = |needs: &ModuleNeeds| {
        needs
            .providers
            .get(address)
            .filter(|it| !it.is_empty())
            .cloned()
    };
    let mut lines = remote_lines(sources, root, |needs, _| {
        of_modules(needs).map(Rule::Provider)
    });
    let same = required
        .providers
        .iter()
        .filter(|(other, _)| engine.is_same_provider(address, other));
    for (constraint, location) in same.flat_map(|(_, provider)| &provider.0) {
        let rule = Rule::Provider(constraint.clone());
        if !lines
            .iter()
            .any(|line| line.location == *location && line.rule.to_string() == rule.to_string())
        {
            lines.push(Line {
                location: location.clone(),
                rule,
                kind: LineKind::Constraint,
            });
        }
    }
    // The lock file's copy of the constraints is all that is known of the modules that could not be read.
    let recorded = || {
        let lock = root
            .terraform_lock()
            .ok()?
            .filter(|_| !required.is_complete())?;
        let known = required
            .providers
            .get(address)
            .map(|provider| provider.combined())
            .unwrap_or_default();
        let rule = Rule::Provider(
            Some(lock.entries.get(address)?.constraints.without(&known))
                .filter(|it| !it.is_empty())?,
        );
        let kind =
            LineKind::Fixed("that may come from a module that iacup could not read".to_owned());
        Some(Line {
            location: lock.locations.get(address)?.clone(),
            rule,
            kind,
        })
    };
    lines.extend(recorded());
    lines
}

/// Those from a registry or from Git. With no full lock, only those that its own files call.
pub fn modules_of<'a>(sources: &Sources, root: &'a Root) -> Vec<Use<'a>> {
    let env = &sources.settings.env;
    let (lock, direct) = (
        root.locked_modules(),
        root.own_code(env).map_or(&[][..], |own| &own.uses),
    );
    let all = lock
        .iter()
        .filter_map(|_| root.modules(env).ok()?)
        .flat_map(|all| &all.modules);
    let indirect = all
        .map(|module| &module.used)
        .filter(|used| !used.is_direct);
    let module = |used: &ModuleUse| {
        let locked = lock.as_ref().and_then(|lock| lock.get(&used.key)).cloned();
        let remote = match &used.remote {
            Some(remote) => remote.clone(),
            None => registry_module_of(&used.key, locked.as_ref()?, &root.engine)?,
        };
        let (tag, current, rule) = match &remote.origin {
            ModuleOrigin::Registry(registry) => {
                let exact = || registry.constraint.as_ref()?.exact();
                let current = locked
                    .as_ref()
                    .and_then(|entry| entry.version.clone())
                    .or_else(exact);
                (
                    None,
                    current,
                    registry.constraint.clone().map(Rule::Constraint),
                )
            }
            ModuleOrigin::Git(source) => {
                let tag = source.reference.as_deref().and_then(VersionTag::parse);
                let current = tag.as_ref().map(|tag| tag.version.clone());
                (
                    tag,
                    current.clone(),
                    current.map(|version| Rule::Pin(Request::Exact(version))),
                )
            }
            ModuleOrigin::Web(_) => return None,
        };
        let in_another =
            || LineKind::Fixed("that is written in the module that this line calls".to_owned());
        let kind = if used.is_direct {
            LineKind::Call
        } else {
            in_another()
        };
        let lines = Vec::from_iter(rule.map(|rule| Line {
            location: used.location.clone(),
            rule,
            kind,
        }));
        let path = lock
            .as_ref()
            .map(|_| lock_file_for(&sources.settings, root.lock_path.clone()));
        let subject = Subject::Module(Box::new(Module {
            used: used.clone(),
            remote,
            locked,
            tag,
        }));
        Some(Use {
            root,
            subject,
            current,
            lines,
            entry: path.map(|path| (path, used.key.to_string())),
        })
    };
    direct.iter().chain(indirect).filter_map(module).collect()
}

/// The source of a module that only the lock names, since another module calls it. Only a
/// registry's module can be found from its key.
fn registry_module_of(
    key: &ModuleKey,
    locked: &LockedModule,
    engine: &Tool,
) -> Option<RemoteModule> {
    locked.version.as_ref()?;
    let constraint = match &key.request {
        ModuleRequest::Latest => None,
        ModuleRequest::Constraint(constraint) => Some(constraint.as_str()),
        _ => return None,
    };
    RemoteModule::of_module(&key.address, constraint, engine).ok()
}
