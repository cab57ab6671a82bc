//! The parts that several commands' reports share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use iacup_shims::base::{Error, Location, Result, shown};
use iacup_shims::model::{
    Assurance, Installed, MODULE_PREFIX, ModuleRelease, Package, Sha256, SigstoreForm,
};
use iacup_shims::settings::Rule;
use serde::{Serialize, Serializer};

use crate::plan::{Gap, GapKind};
use crate::store::StoredModule;
use crate::sys::files::Edit;

/// What a command did. A command goes on after an error where it can, so that one bad directory does not hide the
/// others' results; it then fails after its report is printed.
#[derive(Serialize)]
pub struct Completed<R> {
    #[serde(flatten)]
    pub report: R,
    #[serde(serialize_with = "summaries")]
    pub errors: Vec<Error>,
    #[serde(serialize_with = "gap_rows")]
    pub gaps: Vec<Gap>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct GapRow {
    directory: ReportPath,
    kind: GapKind,
    file: Option<ReportPath>,
    line: Option<usize>,
    message: String,
    fix: String,
}

pub(super) fn gap_rows<S: Serializer>(gaps: &[Gap], serializer: S) -> Result<S::Ok, S::Error> {
    let rows = gaps.iter().map(
        |Gap {
             kind,
             directory,
             location,
             error,
         }| GapRow {
            directory: ReportPath(directory.clone()),
            kind: *kind,
            file: location
                .as_ref()
                .map(|location| ReportPath(location.path.clone())),
            line: location.as_ref().map(|location| location.line),
            message: error.summary(),
            fix: error.advice().join(" "),
        },
    );
    serializer.collect_seq(rows.collect::<BTreeSet<_>>())
}

/// One warning for each cause, with up to `most` of its places. A cause that is already among `errors` is left out.
pub fn gap_warnings(gaps: &[Gap], errors: &[Error], most: usize) -> Vec<Error> {
    let mut causes: BTreeMap<String, (&Error, BTreeSet<String>)> = BTreeMap::new();
    for Gap {
        directory,
        location,
        error,
        ..
    } in gaps.iter().filter(|gap| !errors.contains(&gap.error))
    {
        let place = location
            .as_ref()
            .map_or(format!("in {}", shown(directory)), |location| {
                let is_own = location.path.parent() == Some(directory);
                if is_own {
                    format!("at {location}")
                } else {
                    format!("at {location}, for {}", shown(directory))
                }
            });
        causes
            .entry(error.to_string())
            .or_insert((error, BTreeSet::new()))
            .1
            .insert(place);
    }
    let warning = |(error, places): (&Error, BTreeSet<String>)| {
        let more = (places.len() > most)
            .then(|| format!("and {} more, which --verbose lists", places.len() - most));
        places
            .into_iter()
            .take(most)
            .chain(more)
            .fold(error.clone(), Error::note)
    };
    causes.into_values().map(warning).collect()
}

/// One line each, sorted, and without repeats.
fn summaries<S: Serializer>(errors: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(Error::summary).collect::<BTreeSet<_>>())
}

/// A path that can be written as JSON even if it is not UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReportPath(pub PathBuf);

impl Serialize for ReportPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_string_lossy())
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileLine {
    pub file: ReportPath,
    pub line: usize,
}

impl From<&Location> for FileLine {
    fn from(location: &Location) -> Self {
        Self {
            file: ReportPath(location.path.clone()),
            line: location.line,
        }
    }
}

impl fmt::Display for FileLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", shown(&self.file.0), self.line)
    }
}

/// One rule of the policy.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ReportedRule {
    pub key: &'static str,
    pub value: String,
    #[serde(flatten)]
    pub place: FileLine,
}

impl From<&Rule> for ReportedRule {
    fn from(rule: &Rule) -> Self {
        Self {
            key: rule.key,
            value: rule.value.clone(),
            place: FileLine::from(&rule.location()),
        }
    }
}

/// A file that a command changes.
#[derive(Serialize)]
pub struct EditedFile {
    pub file: ReportPath,
    /// A unified diff. Only a dry run has it, since a report may be published, and a source may hold a token.
    pub diff: Option<String>,
}

impl EditedFile {
    pub fn all(edits: &[Edit], with_diffs: bool) -> Result<Vec<Self>> {
        let describe = |edit: &Edit| {
            Ok(Self {
                file: ReportPath(edit.path.clone()),
                diff: with_diffs.then(|| edit.diff()).transpose()?,
            })
        };
        let mut files: Vec<Self> = edits
            .iter()
            .filter(|edit| !edit.changes_nothing())
            .map(describe)
            .collect::<Result<_>>()?;
        files.sort_by(|left, right| left.file.cmp(&right.file));
        Ok(files)
    }
}

/// A build of a tool or provider, or a module, as every report names it.
#[derive(Clone, Serialize)]
pub struct Named {
    pub name: String,
    pub version: String,
    pub platform: String,
}

impl From<&Package> for Named {
    fn from(
        Package {
            name,
            version,
            platform,
        }: &Package,
    ) -> Self {
        Self {
            name: name.to_string(),
            version: version.to_string(),
            platform: platform.to_string(),
        }
    }
}

impl From<&ModuleRelease> for Named {
    fn from(
        ModuleRelease {
            address, version, ..
        }: &ModuleRelease,
    ) -> Self {
        Self {
            name: format!("{MODULE_PREFIX}{address}"),
            version: version.clone(),
            platform: "any".to_owned(),
        }
    }
}

/// A package in the store. `verified` and the fields around it are `None` if its receipt cannot be read.
#[derive(Serialize)]
pub struct InstalledPackage {
    kind: &'static str,
    #[serde(flatten)]
    pub package: Named,
    pub path: ReportPath,
    sha256: Option<Sha256>,
    pub verified: Option<Assurance>,
    signer: Option<String>,
    /// These two are only for Sigstore.
    #[serde(skip_serializing_if = "Option::is_none")]
    signed_with: Option<SigstoreForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signed_at: Option<String>,
    source: Option<String>,
    /// Only for a module in Git.
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
}

impl InstalledPackage {
    pub fn of(installed: &Installed) -> Self {
        let receipt = installed.receipt().ok();
        Self {
            kind: installed.package.name.kind(),
            package: Named::from(&installed.package),
            path: ReportPath(installed.path()),
            sha256: receipt.as_ref().map(|receipt| receipt.sha256),
            verified: receipt.as_ref().map(|receipt| receipt.assurance),
            signer: receipt.as_ref().and_then(|receipt| receipt.signer.clone()),
            signed_with: receipt.as_ref().and_then(|receipt| receipt.signed_with),
            signed_at: receipt
                .as_ref()
                .and_then(|receipt| receipt.signed_at.clone()),
            source: receipt.map(|receipt| receipt.source),
            commit: None,
        }
    }

    /// Who signed it with Sigstore, and when.
    pub fn sigstore_note(&self) -> Option<String> {
        Some(format!(
            "signed by {}, in {}",
            self.signer.as_ref()?,
            self.signed_with?.describe(self.signed_at.as_ref()?)
        ))
    }

    pub fn of_module(stored: &StoredModule) -> Self {
        let receipt = stored.receipt().ok();
        let by_folder = || {
            let name = format!(
                "{MODULE_PREFIX}{}",
                stored.folder.file_name().unwrap_or_default().display()
            );
            Named {
                name,
                version: "-".to_owned(),
                platform: "any".to_owned(),
            }
        };
        Self {
            kind: "module",
            package: receipt
                .as_ref()
                .map_or_else(by_folder, |receipt| Named::from(&receipt.release)),
            path: ReportPath(stored.files()),
            sha256: receipt.as_ref().map(|receipt| receipt.release.hash.0),
            verified: receipt.as_ref().map(|_| Assurance::GivenHash),
            signer: None,
            signed_with: None,
            signed_at: None,
            commit: receipt.as_ref().and_then(|receipt| receipt.commit.clone()),
            source: receipt.map(|receipt| receipt.source),
        }
    }
}

pub fn describe_assurance(assurance: Assurance) -> &'static str {
    match assurance {
        Assurance::Signed => "signature",
        Assurance::MirrorKey => "the mirror's signature",
        Assurance::GivenHash => "a given hash",
        Assurance::SignedWithoutVersion => "signature, which does not cover the version number",
        Assurance::RegistryKey => "the registry's own key: as trustworthy as the registry",
        Assurance::Checksum => "unsigned checksum: as trustworthy as its source",
    }
}
