//! The rulesets that a configuration of tflint asks for.

use std::path::Path;

use iacup_shims::base::{Result, shown};
use iacup_shims::model::{Origin, PackageName, Request, Tool};
use iacup_shims::project::{ProjectReader, RulesetBlock, TflintConfig, manages_rulesets};
use iacup_shims::resolve::Dependency;

use super::{Gap, GapKind, GapsFor, Root};

/// Those of the `.tflint.hcl` in one directory. There are none where tflint is not managed.
#[derive(Clone, Default)]
pub struct Rulesets {
    pub dependencies: Vec<Dependency>,
    /// The configuration cannot be read, or has a block that only tflint can install.
    gaps: Vec<Gap>,
}

/// A ruleset is a program of its own, so it may take another CPU's build where tflint may.
pub fn ruleset_dependency(
    reader: &ProjectReader<'_>,
    dir: &Path,
    block: &RulesetBlock,
) -> Result<Dependency> {
    let (name, request) = (
        PackageName::Ruleset(block.address.clone()),
        Request::Exact(block.version.clone()),
    );
    Ok(Dependency {
        build: reader
            .build_choice(dir, &Tool::TFLINT, None)?
            .unwrap_or_default(),
        lock: reader.lock(dir)?.into(),
        signing_key: block.signing_key.clone(),
        ..Dependency::new(
            name,
            request,
            Origin::File(block.location.clone()),
            &reader.policy(dir)?,
        )
    })
}

impl Rulesets {
    pub fn read(reader: &ProjectReader<'_>, dir: &Path) -> Self {
        let Some(path) = manages_rulesets(reader, dir)
            .then(|| TflintConfig::file_in(&reader.files, dir))
            .flatten()
        else {
            return Self::default();
        };
        let gap = |location, error| Gap {
            location,
            ..Gap::new(GapKind::Ruleset, dir, error)
        };
        let read = TflintConfig::read(&reader.files, &path).and_then(|config| {
            let dependencies = config
                .rulesets
                .iter()
                .map(|block| ruleset_dependency(reader, dir, block));
            let gaps = config
                .unsupported
                .into_iter()
                .map(|(location, why)| gap(Some(location), why))
                .collect();
            Ok(Self {
                dependencies: dependencies.collect::<Result<_>>()?,
                gaps,
            })
        });
        read.unwrap_or_else(|error| {
            let error = error.note(format!("so the rulesets of {} are not known", shown(&path)));
            Self {
                dependencies: Vec::new(),
                gaps: vec![gap(None, error)],
            }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.dependencies.is_empty() && self.is_complete()
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }
}

pub(super) fn gaps_of(root: &Root, purpose: GapsFor) -> Vec<Gap> {
    let mut gaps = root.rulesets.gaps.clone();
    if purpose == GapsFor::Locking && !root.has_full_lock && !root.rulesets.dependencies.is_empty()
    {
        let (message, fix) = (
            "only a full lock holds tflint's rulesets",
            "lock them with `iacup lock --full`",
        );
        gaps.push(Gap::of(GapKind::Ruleset, root, None, message, fix));
    }
    gaps
}
