//! A terragrunt unit: its configuration through its includes, and the module that terragrunt assembles from it.

mod download;
mod evaluate;
mod functions;
mod generate;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use evaluate::Evaluator;
use sha1::{Digest, Sha1};

use super::module::files::{FilesByName, list};
use super::module::requirements::{Enforcer, Requirement};
use super::{ModuleFiles, ModuleGap};
use crate::base::hcl::{self, HclFile, ItemFilter, Node, Value};
use crate::base::{Environment, Error, ErrorKind, Files, Location, Result, TextFile, real_path};
use crate::model::Tool;

pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];
const ENGINE_CONSTRAINT: &str = "terraform_version_constraint";
const OWN_CONSTRAINT: &str = "terragrunt_version_constraint";
const BINARY: &str = "terraform_binary";

pub fn is_unit(files: &Files, dir: &Path) -> bool {
    UNIT_FILES.iter().any(|name| files.is_file(&dir.join(name)))
}

/// How terragrunt names a folder after a unit's path or a source's URL.
pub fn terragrunt_hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha1::digest(text))
}

/// Terragrunt works in `<download dir>/<hash of the unit's path>/<hash of the source>`. Returns the first hash.
pub fn unit_hash_in(dir: &Path) -> Option<&str> {
    fn hash(dir: &Path) -> Option<&str> {
        let name = dir.file_name()?.to_str()?;
        // Ordinary names can have the right length and alphabet, but not also the right padding bits and capitals.
        let looks_random = name.len() == 27 && name.contains(|c: char| c.is_ascii_uppercase());
        (looks_random && BASE64_URL_SAFE_NO_PAD.decode(name).is_ok()).then_some(name)
    }
    dir.ancestors()
        .find_map(|dir| hash(dir).and(hash(dir.parent()?)))
}

/// One of terragrunt's configuration files.
struct ConfigFile {
    hcl: HclFile,
    items: Rc<[Node]>,
    /// What `get_terragrunt_dir()` gives in it. In an included file, that is the unit's folder.
    terragrunt_dir: PathBuf,
}

thread_local! {
    /// By a file's text. Hundreds of units include the same few files, and each is asked several questions.
    static PARSED: RefCell<BTreeMap<String, Rc<[Node]>>> = RefCell::default();
}

pub struct Unit<'a> {
    evaluator: Evaluator<'a>,
    /// The unit's own file, then those that it includes; the first to set an attribute wins.
    config_files: Vec<Rc<ConfigFile>>,
    unfollowed: Vec<Location>,
}

impl ConfigFile {
    fn read(files: &Files, path: &Path, terragrunt_dir: &Path) -> Result<Rc<Self>> {
        let hcl = HclFile::read(files, path)?;
        let blocks = [
            "include.*",
            "locals.*",
            "generate.*",
            "terraform.source",
            "remote_state.-",
        ];
        let paths = &[
            &[ENGINE_CONSTRAINT, OWN_CONSTRAINT, BINARY],
            &blocks[..],
            &download::PATHS,
        ]
        .concat();
        let matters =
            |text: &str| hcl::sets(text, ENGINE_CONSTRAINT) || hcl::sets(text, OWN_CONSTRAINT);
        let known = PARSED.with_borrow(|parsed| parsed.get(&hcl.source.text).cloned());
        let items = known.map_or_else(
            || {
                hcl.items(ItemFilter {
                    paths,
                    matters: &matters,
                })
                .map(Rc::from)
            },
            Ok,
        )?;
        PARSED.with_borrow_mut(|parsed| parsed.insert(hcl.source.text.clone(), items.clone()));
        Ok(Rc::new(Self {
            hcl,
            items,
            terragrunt_dir: terragrunt_dir.to_owned(),
        }))
    }

    fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Node> {
        self.items.iter().filter(move |item| item.key == key)
    }

    fn folder(&self) -> &Path {
        self.hcl
            .source
            .path
            .parent()
            .unwrap_or(&self.terragrunt_dir)
    }
}

impl<'a> Unit<'a> {
    /// The unit in `dir`. For terragrunt itself, which is also run from the top of a tree, `root.hcl` serves too.
    /// Terragrunt's working copy of a unit is not one: it is already assembled.
    pub fn read(
        files: &Files,
        dir: &'a Path,
        tool: &Tool,
        env: &'a Environment,
    ) -> Result<Option<Self>> {
        let top = (*tool == Tool::TERRAGRUNT).then_some("root.hcl");
        let found = UNIT_FILES
            .into_iter()
            .chain(top)
            .map(|name| dir.join(name))
            .find(|path| files.is_file(path));
        let Some(path) = found.filter(|_| unit_hash_in(dir).is_none()) else {
            return Ok(None);
        };
        let own = ConfigFile::read(files, &path, dir)?;
        let mut unit = Self {
            evaluator: Evaluator::new(files, dir, env),
            config_files: Vec::new(),
            unfollowed: Vec::new(),
        };
        for block in own.named("include") {
            let is_bare = block.get("path").is_some() || matches!(block.value, Value::Unknown);
            for include in if is_bare {
                vec![block]
            } else {
                block.members().collect()
            } {
                let text = |key| unit.evaluator.text(&own, &include.get(key)?.value);
                let is_merged = text("merge_strategy").as_deref() != Some("no_merge");
                let Some(path) = text("path").and_then(|path| files.real_path(&dir.join(path)))
                else {
                    unit.unfollowed
                        .extend(is_merged.then(|| own.hcl.location(include)));
                    continue;
                };
                let file = ConfigFile::read(files, &path, dir)?;
                unit.evaluator.includes.push((
                    if is_bare {
                        String::new()
                    } else {
                        include.key.clone()
                    },
                    file.clone(),
                ));
                unit.config_files.extend(is_merged.then_some(file));
            }
        }
        unit.config_files.push(own);
        unit.config_files.reverse();
        Ok(Some(unit))
    }

    pub fn dir(&self) -> &'a Path {
        self.evaluator.dir
    }

    fn attribute(&self, key: &'static str) -> Option<(&Rc<ConfigFile>, &Node)> {
        self.config_files
            .iter()
            .find_map(|file| Some((file, file.named(key).next()?)))
    }

    fn source(&self) -> Option<(&Rc<ConfigFile>, &Node)> {
        self.config_files.iter().find_map(|file| {
            Some((
                file,
                file.named("terraform")
                    .find_map(|block| block.get("source"))?,
            ))
        })
    }

    pub fn names_its_binary(&self) -> bool {
        self.attribute(BINARY).is_some()
    }

    /// The engine that `terraform_binary` names, by itself or at the end of a path.
    pub fn named_engine(&self) -> Option<Tool> {
        let (file, node) = self.attribute(BINARY)?;
        let binary = self.evaluator.text(file, &node.value)?;
        Path::new(&binary)
            .file_stem()?
            .to_str()?
            .parse()
            .ok()
            .filter(Tool::is_engine)
    }

    /// The `generate` block that writes the file called `name`, and the file if iacup can evaluate it.
    pub fn generated_file(&self, name: &str) -> Option<(Location, Option<TextFile>)> {
        generate::file_named(self, name)
    }

    pub fn has_remote_state(&self) -> bool {
        self.attribute("remote_state").is_some()
    }

    /// Whether it has neither a `source` nor an `include`, as a file that only units include does.
    pub fn may_be_shared_configuration(&self) -> bool {
        self.source().is_none() && self.attribute("include").is_none()
    }

    pub(super) fn requirement(&self, tool: &Tool) -> Result<Option<Requirement>> {
        let key = if tool.is_engine() {
            ENGINE_CONSTRAINT
        } else {
            OWN_CONSTRAINT
        };
        let found = self
            .attribute(key)
            .filter(|(_, node)| !matches!(node.value, Value::Null));
        let Some((file, node)) = found else {
            return Ok(None);
        };
        let location = file.hcl.location(node);
        let text = self.evaluator.text(file, &node.value).ok_or_else(|| {
            Error::of_kind(
                ErrorKind::Unsupported,
                format!("`{key}` is an expression that iacup cannot evaluate"),
            )
            .help(format!(
                "write it as a literal, or pin an exact version with `iacup pin {tool}@VERSION`"
            ))
        });
        let constraint = text
            .and_then(|text| text.parse())
            .map_err(|error| error.at(&location))?;
        Ok(Some(Requirement {
            constraint,
            location,
            enforcer: Enforcer::Terragrunt,
        }))
    }

    /// Its `source`, with its own files copied over that, and then its `generate` blocks; and what is not known of them.
    pub fn module(&self, engine: &Tool) -> Result<(ModuleFiles, Vec<ModuleGap>)> {
        self.module_over(None, engine)
    }

    /// Like `module`, where `fetched` is the folder that a remote `source` names.
    pub fn module_over(
        &self,
        fetched: Option<&Path>,
        engine: &Tool,
    ) -> Result<(ModuleFiles, Vec<ModuleGap>)> {
        let mut gaps: Vec<_> = self
            .unfollowed
            .iter()
            .map(|place| ModuleGap::NotEvaluated("include", place.clone()))
            .collect();
        let mut dirs = Vec::new();
        if let Some((file, node)) = self
            .source()
            .filter(|(_, node)| !matches!(node.value, Value::Null))
        {
            let location = file.hcl.location(node);
            match self
                .evaluator
                .text(file, &node.value)
                .map(|text| (self.folder_of(&text), is_path(&text)))
            {
                Some((Some(folder), _)) => dirs.push(folder),
                Some((None, true)) => gaps.push(ModuleGap::Missing(location)),
                Some((None, false)) => match fetched {
                    Some(folder) => dirs.push(folder.to_owned()),
                    None => gaps.push(ModuleGap::RemoteSource(location)),
                },
                None => gaps.push(ModuleGap::NotEvaluated("source", location)),
            }
        }
        dirs.push(self.dir().to_owned());
        let mut names = FilesByName::new();
        for dir in &dirs {
            names.extend(list(&self.evaluator.files, dir)?);
        }
        generate::add_files(self, &mut names, &mut gaps);
        Ok((ModuleFiles::of(names, dirs, engine), gaps))
    }

    /// The folder that a `source` names, if it is on this machine.
    fn folder_of(&self, source: &str) -> Option<PathBuf> {
        let path = source.strip_prefix("file://").unwrap_or(source);
        real_path(&self.dir().join(path.split('?').next()?)).filter(|folder| folder.is_dir())
    }

    /// What it uses of other folders, none of which is a root for that reason: the files that it includes or reads, and
    /// the module of its `source` under any outcome of its conditionals.
    pub fn used_paths(&self) -> BTreeSet<PathBuf> {
        generate::add_files(self, &mut FilesByName::new(), &mut Vec::new());
        let sources = self.source().map_or(Vec::new(), |(file, node)| {
            self.evaluator.possible_texts(file, &node.value)
        });
        let included = self
            .evaluator
            .includes
            .iter()
            .map(|(_, file)| file.hcl.source.path.clone());
        let read = self.evaluator.files_read.borrow().clone();
        sources
            .iter()
            .filter_map(|source| self.folder_of(source))
            .chain(included)
            .chain(read)
            .collect()
    }
}

fn is_path(source: &str) -> bool {
    source.starts_with('.') || source.starts_with("file://") || Path::new(source).is_absolute()
}
