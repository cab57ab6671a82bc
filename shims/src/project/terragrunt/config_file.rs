//! One of terragrunt's configuration files, parsed as far as iacup needs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::base::hcl::{self, HclFile, ItemFilter, Node};
use crate::base::{Files, Location, Result};

pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];

pub const ENGINE_CONSTRAINT: &str = "terraform_version_constraint";
pub const TERRAGRUNT_CONSTRAINT: &str = "terragrunt_version_constraint";
pub const BINARY: &str = "terraform_binary";

/// The only items that are parsed. A path that ends in `-` finds a block, and nothing in it.
const PATHS: [&str; 14] = [
    ENGINE_CONSTRAINT,
    TERRAGRUNT_CONSTRAINT,
    BINARY,
    "include.*",
    "locals.*",
    "generate.*",
    "terraform.source",
    "terraform.version",
    "unit.source",
    "stack.source",
    "remote_state.-",
    "download_dir",
    "dependency.config_path",
    "dependencies.paths",
];

thread_local! {
    /// The items of each file that has been parsed, by the file's text. Hundreds of units include
    /// the same few files, and each unit is asked several questions.
    static PARSED: RefCell<BTreeMap<String, Rc<[Node]>>> = RefCell::default();

    /// The texts in which `check_syntax` has found no error.
    static SOUND: RefCell<BTreeSet<String>> = RefCell::default();
}

pub struct ConfigFile {
    hcl: HclFile,
    items: Rc<[Node]>,
    /// What `get_terragrunt_dir()` gives in this file. In an included file, that is the folder of
    /// the unit.
    pub terragrunt_dir: PathBuf,
}

impl ConfigFile {
    pub fn read(files: &Files, path: &Path, terragrunt_dir: &Path) -> Result<Rc<Self>> {
        let hcl = HclFile::read(files, path)?;
        let items = parse_once(&hcl)?;
        Ok(Rc::new(Self {
            hcl,
            items,
            terragrunt_dir: terragrunt_dir.to_owned(),
        }))
    }

    /// The `locals` blocks of a Terraform module, which has `file` among its files.
    pub fn of_locals(file: HclFile, locals: Vec<Node>) -> Rc<Self> {
        Rc::new(Self {
            hcl: file,
            items: locals.into(),
            terragrunt_dir: PathBuf::new(),
        })
    }

    /// Parses the whole file. `read` steps over what is broken, which may be the item it looks for.
    pub fn check_syntax(&self) -> Result<()> {
        let text = &self.hcl.source.text;
        if !SOUND.with_borrow(|sound| sound.contains(text)) {
            self.hcl.all_items()?;
            SOUND.with_borrow_mut(|sound| sound.insert(text.clone()));
        }
        Ok(())
    }

    /// The top-level attributes and blocks called `key`.
    pub fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Node> {
        self.items.iter().filter(move |item| item.key == key)
    }

    pub fn path(&self) -> &Path {
        &self.hcl.source.path
    }

    pub fn folder(&self) -> &Path {
        self.path().parent().unwrap_or(&self.terragrunt_dir)
    }

    pub fn location(&self, node: &Node) -> Location {
        self.hcl.location(node)
    }
}

fn parse_once(file: &HclFile) -> Result<Rc<[Node]>> {
    let text = &file.source.text;
    if let Some(items) = PARSED.with_borrow(|parsed| parsed.get(text).cloned()) {
        return Ok(items);
    }

    let filter = ItemFilter {
        paths: &PATHS,
        matters: &sets_a_constraint,
    };
    let items: Rc<[Node]> = file.items(filter)?.into();
    PARSED.with_borrow_mut(|parsed| parsed.insert(text.clone(), items.clone()));
    Ok(items)
}

fn sets_a_constraint(text: &str) -> bool {
    hcl::sets(text, ENGINE_CONSTRAINT) || hcl::sets(text, TERRAGRUNT_CONSTRAINT)
}
