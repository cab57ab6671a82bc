//! The walk from a root module through the modules that it calls.
//!
//! The walk takes each module's calls in the order of their names, and finds where each leads. A
//! `CallVisitor` reads what it needs of each module, and says which calls to go into. To be sure of
//! an end, a visitor either enters each folder once, or keeps a `Route` and refuses a circle.

use std::path::{Path, PathBuf};

use super::calls::{Call, ModuleCalls, is_local_source};
use crate::base::{Result, real_path};

/// One job that is done over a module and the modules that it calls.
pub trait CallVisitor {
    /// What the visitor knows of a module that the walk has reached.
    type Module;

    const ORDER: WalkOrder;

    /// The folders that the local calls of `module` start from. The first that has a call's folder
    /// wins.
    fn dirs(module: &Self::Module) -> &[PathBuf];

    /// Visits `module`, and returns its calls.
    fn enter(&mut self, module: &Self::Module) -> Result<ModuleCalls>;

    /// Visits one call of `caller`, and returns the called module if the walk should enter it.
    fn follow(&mut self, caller: &Self::Module, site: CallSite) -> Result<Option<Self::Module>>;

    /// Returns further modules for the next level. This lets a visitor put off the remote calls of
    /// a level, and then fetch their modules together.
    fn finish_level(&mut self) -> Result<Vec<Self::Module>> {
        Ok(Vec::new())
    }
}

/// When a called module is entered. That decides the order of a visitor's results, and which of
/// several errors the user sees.
pub enum WalkOrder {
    /// At once, before the caller's next call.
    DepthFirst,
    /// After every module that is fewer calls away from the root.
    ByLevel,
}

/// A call as the walk meets it.
pub struct CallSite {
    /// The label of the `module` block.
    pub name: String,
    pub call: Call,
    pub target: CallTarget,
}

/// Where a call leads.
pub enum CallTarget {
    Local {
        /// The `source`, with `/` for each `\`.
        relative: String,
        /// The real path of the called folder.
        folder: PathBuf,
    },
    /// The `source` is local, but nothing is there.
    Missing,
    /// The `source` is remote, or is not a literal.
    Remote,
}

/// Enters `root`, and then each module that `visitor` follows a call into.
pub fn walk_calls<V: CallVisitor>(visitor: &mut V, root: V::Module) -> Result<()> {
    let mut level = vec![root];
    while !level.is_empty() {
        let mut next_level = Vec::new();
        for module in level {
            visit(visitor, &module, &mut next_level)?;
        }
        next_level.extend(visitor.finish_level()?);
        level = next_level;
    }
    Ok(())
}

fn visit<V: CallVisitor>(
    visitor: &mut V,
    module: &V::Module,
    next_level: &mut Vec<V::Module>,
) -> Result<()> {
    for (name, call) in visitor.enter(module)? {
        let target = CallTarget::of(&call, V::dirs(module));
        let Some(called) = visitor.follow(module, CallSite { name, call, target })? else {
            continue;
        };
        match V::ORDER {
            WalkOrder::DepthFirst => visit(visitor, &called, next_level)?,
            WalkOrder::ByLevel => next_level.push(called),
        }
    }
    Ok(())
}

impl CallTarget {
    fn of(call: &Call, dirs: &[PathBuf]) -> Self {
        let relative = match &call.source {
            Some(source) if is_local_source(source) => source.replace('\\', "/"),
            _ => return Self::Remote,
        };
        match dirs.iter().find_map(|dir| real_path(&dir.join(&relative))) {
            Some(folder) => Self::Local { relative, folder },
            None => Self::Missing,
        }
    }
}

/// The calls by which a module was reached. The default is the route of the root.
#[derive(Clone, Default)]
pub struct Route {
    /// The name of each call, with a dot after it.
    key_prefix: String,
    folders: Vec<PathBuf>,
}

impl Route {
    /// The route that goes on through the call `name`, into `folder`.
    pub fn through(&self, name: &str, folder: &Path) -> Self {
        let mut folders = self.folders.clone();
        folders.push(folder.to_owned());
        Self {
            key_prefix: format!("{}{name}.", self.key_prefix),
            folders,
        }
    }

    pub fn is_root(&self) -> bool {
        self.folders.is_empty()
    }

    /// The folder that each call led into, from the top down. The root's own is not among them.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The key that Terraform's `modules.json` has for the call `name` at the end of this route.
    pub fn key_of(&self, name: &str) -> String {
        format!("{}{name}", self.key_prefix)
    }

    /// The folders that would call each other without end if the route went on into `folder`.
    pub fn circle_through(&self, folder: &Path) -> Option<&[PathBuf]> {
        let start = self.folders.iter().position(|above| above == folder)?;
        Some(&self.folders[start..])
    }
}
