//! tflint's configuration: the rulesets that its `plugin` blocks name, and where it looks for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::hcl::{HclFile, ItemFilter, Node, Value};
use crate::base::{Error, ErrorKind, Files, Location, Result};
use crate::model::{RulesetAddress, Version};

/// tflint reads the first of these that is in its working directory. It does not look above that.
pub const TFLINT_FILES: [&str; 2] = [".tflint.hcl", ".tflint.json"];

#[derive(Debug, Default)]
pub struct TflintConfig {
    pub rulesets: Vec<RulesetBlock>,
    /// The blocks that only tflint itself can install as they ask.
    pub unsupported: Vec<(Location, Error)>,
    /// It overrides `TFLINT_PLUGIN_DIR`.
    pub plugin_dir: Option<String>,
}

/// A `plugin` block with a `source`.
#[derive(Debug, Clone)]
pub struct RulesetBlock {
    pub address: RulesetAddress,
    pub version: Version,
    /// The armored OpenPGP key that must have signed the release's checksum list.
    pub signing_key: Option<String>,
    pub location: Location,
}

impl TflintConfig {
    pub fn file_in(files: &Files, dir: &Path) -> Option<PathBuf> {
        TFLINT_FILES
            .iter()
            .map(|name| dir.join(name))
            .find(|path| files.exists(path))
    }

    pub fn read(files: &Files, path: &Path) -> Result<Self> {
        Self::parse(&HclFile::read(files, path)?)
    }

    pub fn parse(file: &HclFile) -> Result<Self> {
        let items = file.items(ItemFilter {
            paths: &["plugin", "config"],
            matters: &|_| true,
        })?;
        let (mut config, mut plugins) = (Self::default(), BTreeMap::new());
        for item in &items {
            match item.key.as_str() {
                "config" => {
                    config.plugin_dir = text(file, item, "plugin_dir")?
                        .map(str::to_owned)
                        .or(config.plugin_dir)
                }
                // Of two blocks with one label, tflint takes the later.
                "plugin" => plugins.extend(item.members().map(|block| (&block.key, block))),
                _ => {}
            }
        }
        for block in plugins.into_values() {
            match ruleset(file, block) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    config.unsupported.push((file.location(block), error))
                }
                found => config.rulesets.extend(found?),
            }
        }
        Ok(config)
    }
}

/// `None` for a plugin that is part of tflint, or is installed by hand.
fn ruleset(file: &HclFile, block: &Node) -> Result<Option<RulesetBlock>> {
    let (name, location) = (&block.key, file.location(block));
    let invalid = |problem: &str, help: &str| {
        Error::new(format!("the plugin `{name}` {problem}"))
            .at(&location)
            .help(help)
    };
    if !matches!(block.value, Value::Object(_) | Value::List(_)) {
        return Err(invalid(
            "is not a block",
            "write it as `plugin \"NAME\" { ... }`",
        ));
    }
    let (source, written) = match (text(file, block, "source")?, text(file, block, "version")?) {
        (Some(source), Some(version)) => (source, version),
        (None, None) => return Ok(None),
        _ => {
            return Err(invalid(
                "has only one of `source` and `version`",
                "give it both, as tflint demands",
            ));
        }
    };
    let unsupported = |why: String, help: &str| {
        Error::of_kind(
            ErrorKind::Unsupported,
            format!("the ruleset `{name}` is left to `tflint --init`, since {why}"),
        )
        .help(help)
    };
    let address = RulesetAddress::new(source, name).map_err(|error| {
        unsupported(
            format!("iacup cannot fetch from `{source}`"),
            &error.advice().join(" "),
        )
    })?;
    // tflint puts the text as it is into the release's tag, and into the folder's name.
    let version = written
        .parse::<Version>()
        .ok()
        .filter(|version| version.to_string() == written);
    let version = version.ok_or_else(|| {
        unsupported(
            format!("`{written}` is not an exact version"),
            "write it like 0.35.0",
        )
    })?;
    let signing_key = text(file, block, "signing_key")?;
    match (text(file, block, "signature")?, signing_key) {
        (None | Some("auto" | "none"), _) | (Some("pgp"), Some(_)) => {}
        (Some(mode), _) => {
            let help = "remove `signature`, and let `iacup lock --full` fix its hash; or give it a `signing_key`";
            return Err(unsupported(
                format!("iacup cannot check what `signature = \"{mode}\"` asks for"),
                help,
            ));
        }
    }
    let signing_key = signing_key
        .map(|key| String::from_iter(key.trim().lines().flat_map(|line| [line.trim(), "\n"])));
    Ok(Some(RulesetBlock {
        address,
        version,
        signing_key,
        location,
    }))
}

/// To tflint, empty text is the same as none.
fn text<'a>(file: &HclFile, block: &'a Node, key: &str) -> Result<Option<&'a str>> {
    let Some(node) = block.get(key) else {
        return Ok(None);
    };
    let not_text = || {
        Error::new(format!("`{key}` is not plain text"))
            .at(file.location(node))
            .help("write it in quotes")
    };
    Ok(Some(node.text().ok_or_else(not_text)?).filter(|text| !text.is_empty()))
}
