//! The files whose lines an upgrade may edit, and their texts as the edits so far leave them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use iacup_shims::base::{Limit, Original, Result, TextFile, real_path};
use iacup_shims::project::{GENERATED_FOLDERS, ModuleFiles, repository_top};
use iacup_shims::settings::Settings;

use super::literals::{self, Attribute};
use crate::plan::{Limit as Line, Use};
use crate::sys::files::Edit;

/// A piece of a file's text.
#[derive(Clone)]
pub struct Literal {
    path: PathBuf,
    span: Range<usize>,
    pub text: String,
}

struct File {
    original: Original,
    text: TextFile,
    attributes: Vec<Attribute>,
}

pub struct EditableFiles<'a> {
    settings: &'a Settings,
    top: PathBuf,
    /// By real path, since roots often share a `versions.tf` through links.
    read: RefCell<BTreeMap<PathBuf, Rc<File>>>,
}

impl File {
    fn new(original: Original, text: TextFile) -> Result<Rc<Self>> {
        let attributes = if literals::is_hcl(&text.path) {
            literals::attributes(&text)?
        } else {
            Vec::new()
        };
        Ok(Rc::new(Self {
            original,
            text,
            attributes,
        }))
    }
}

impl<'a> EditableFiles<'a> {
    pub fn new(settings: &'a Settings, top: &Path) -> Self {
        Self {
            settings,
            top: real_path(top).unwrap_or(top.to_owned()),
            read: RefCell::default(),
        }
    }

    /// The places at which `line` may be written, or else why it cannot be edited.
    pub fn literals(&self, used: &Use, line: &Line) -> Result<Result<Vec<Literal>, &'static str>> {
        let path = &line.location.path;
        let real = real_path(path).unwrap_or(path.clone());
        if let Some(obstacle) = self.obstacle(used, &real) {
            return Ok(Err(obstacle));
        }
        let file = self.open(path, &real)?;
        let mut found = pieces(
            &file,
            &real,
            literals::find(&file.text, &file.attributes, line, &used.kind)?,
        );
        if let Some((module, dir)) = used.module().zip(path.parent()) {
            for other in ModuleFiles::in_dir(&used.root.files, dir, &used.root.engine)?
                .files
                .iter()
                .filter(|other| other.is_override)
            {
                let Some(real) =
                    real_path(&other.path).filter(|real| self.obstacle(used, real).is_none())
                else {
                    continue;
                };
                let other = self.open(&other.path, &real)?;
                found.extend(pieces(
                    &other,
                    &real,
                    literals::of_override(&other.text, &other.attributes, &file.attributes, module),
                ));
            }
        }
        Ok(Ok(found))
    }

    fn obstacle(&self, used: &Use, real: &Path) -> Option<&'static str> {
        let inside = real.strip_prefix(&self.top).ok();
        let is_submodules =
            || repository_top(&self.settings.env, real).is_some_and(|top| top != self.top);
        match inside.filter(|_| !is_submodules()) {
            None => Some("it is outside the repository"),
            Some(inside) => {
                let is_copy = inside
                    .iter()
                    .any(|name| GENERATED_FOLDERS.iter().any(|generated| name == *generated));
                (is_copy || real.starts_with(&used.root.data_dir))
                    .then_some("it is in a downloaded module")
            }
        }
    }

    fn open(&self, path: &Path, real: &Path) -> Result<Rc<File>> {
        if let Some(known) = self.read.borrow().get(real) {
            return Ok(known.clone());
        }
        let original = Original::read(real, Limit::SOURCE)?;
        // It keeps the name that it was reached by, which tells its format.
        let text = TextFile::decode(path, original.bytes().unwrap_or_default().to_vec())?;
        Ok(self
            .read
            .borrow_mut()
            .entry(real.to_owned())
            .or_insert(File::new(original, text)?)
            .clone())
    }

    /// Puts each literal's `text` in its place. Literals that were found earlier are of no use afterwards.
    pub fn replace(&mut self, mut literals: Vec<Literal>) -> Result<()> {
        literals
            .sort_by_key(|literal| (literal.path.clone(), std::cmp::Reverse(literal.span.start)));
        literals.dedup_by(|left, right| (&left.path, &left.span) == (&right.path, &right.span));
        for of_file in literals.chunk_by(|left, right| left.path == right.path) {
            let Some(file) = self.read.get_mut().get_mut(&of_file[0].path) else {
                continue;
            };
            let mut text = file.text.clone();
            of_file
                .iter()
                .for_each(|literal| text.text.replace_range(literal.span.clone(), &literal.text));
            *file = File::new(file.original.clone(), text)?;
        }
        Ok(())
    }

    pub fn edits(&self) -> Result<Vec<Edit>> {
        let edit = |(real, file): (&PathBuf, &Rc<File>)| {
            Edit::of_text(
                &file.original,
                &TextFile {
                    path: real.clone(),
                    ..file.text.clone()
                },
            )
        };
        let mut edits: Vec<Edit> = self.read.borrow().iter().map(edit).collect::<Result<_>>()?;
        edits.retain(|edit| !edit.changes_nothing());
        Ok(edits)
    }
}

impl Literal {
    /// The part after `prefix`, if it begins so.
    pub fn after(self, prefix: &str) -> Option<Self> {
        let text = self.text.strip_prefix(prefix)?.to_owned();
        Some(Self {
            span: self.span.start + prefix.len()..self.span.end,
            text,
            path: self.path,
        })
    }

    pub fn with_text(&self, text: String) -> Self {
        Self {
            text,
            ..self.clone()
        }
    }
}

fn pieces(file: &File, real: &Path, spans: Vec<Range<usize>>) -> Vec<Literal> {
    let literal = |span: Range<usize>| Literal {
        path: real.to_owned(),
        text: file.text.text[span.clone()].into(),
        span,
    };
    spans.into_iter().map(literal).collect()
}
