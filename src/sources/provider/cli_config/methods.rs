//! The installation methods of `provider_installation`, or those that are implied without it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use iacup_shims::base::Error;
use iacup_shims::base::hcl::{Node, Value};
use iacup_shims::model::{ProviderAddress, Tool, Version, default_registry};
use url::Url;
use walkdir::WalkDir;

use super::texts;
use crate::sys::files;

#[derive(Debug, Clone)]
pub enum InstallationMethod {
    Direct,
    NetworkMirror(Url),
    /// A `filesystem_mirror`, and the versions in it of the provider that was asked about.
    Folder(PathBuf, BTreeSet<Version>),
    /// One such as `oci_mirror`, which only the tool itself can use.
    Unsupported(Error),
}

impl InstallationMethod {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(..))
    }
}

/// One block inside `provider_installation`.
pub struct MethodBlock {
    pub node: Node,
    pub method: InstallationMethod,
    /// What its folder holds.
    pub packages: BTreeMap<ProviderAddress, BTreeSet<Version>>,
}

pub fn text_node(key: &str, text: impl Display) -> Node {
    Node::new(key, 0, Value::Text(text.to_string()))
}

pub fn block_node(key: &str, members: Vec<Node>) -> Node {
    Node::new(key, 0, Value::Object(members))
}

pub fn folder_node(folder: &Path) -> Node {
    block_node(
        "filesystem_mirror",
        vec![text_node("path", folder.display())],
    )
}

impl MethodBlock {
    /// A relative path starts from `cwd`.
    pub fn read(node: Node, place: impl Display, cwd: &Path) -> Self {
        let text = |key: &str| node.get(key)?.text().filter(|text| !text.is_empty());
        let web_address = || {
            Url::parse(text("url")?)
                .ok()
                .filter(|url| url.scheme() == "https")
        };
        let method = match node.key.as_str() {
            "direct" => Some(InstallationMethod::Direct),
            "network_mirror" => web_address().map(InstallationMethod::NetworkMirror),
            "filesystem_mirror" => {
                text("path").map(|path| InstallationMethod::Folder(cwd.join(path), BTreeSet::new()))
            }
            _ => None,
        };
        let method = method.unwrap_or_else(|| {
            let error = Error::unavailable(format!("iacup cannot use this `{}` block", node.key)).at(place);
            InstallationMethod::Unsupported(error.help(
                "it reads `direct`, `filesystem_mirror` with a path, and `network_mirror` with an https URL; or set IACUP_MIRROR",
            ))
        });
        let packages = if let InstallationMethod::Folder(folder, _) = &method {
            packages_in(folder)
        } else {
            BTreeMap::new()
        };
        Self {
            node,
            method,
            packages,
        }
    }

    /// Its method, if Terraform would look for `address` there and may find it.
    pub fn method_for(
        &self,
        address: &ProviderAddress,
        engine: &Tool,
    ) -> Option<InstallationMethod> {
        let matches = |pattern: &String| {
            let pattern = pattern.to_ascii_lowercase();
            let has_host = pattern.matches('/').count() == 2;
            let full = if has_host {
                pattern
            } else {
                format!("{}/{pattern}", default_registry(engine))
            };
            let mut parts =
                full.split('/')
                    .zip([address.host(), address.namespace(), address.name()]);
            parts.all(|(wanted, part)| wanted == "*" || wanted == part)
        };
        let (include, exclude) = (
            texts(self.node.get("include")),
            texts(self.node.get("exclude")),
        );
        let applies =
            (include.is_empty() || include.iter().any(matches)) && !exclude.iter().any(matches);
        match &self.method {
            _ if !applies => None,
            InstallationMethod::Folder(path, _) => Some(InstallationMethod::Folder(
                path.clone(),
                self.packages.get(address)?.clone(),
            )),
            method => Some(method.clone()),
        }
    }
}

/// The providers in a folder, packed or unpacked, for any platform.
fn packages_in(folder: &Path) -> BTreeMap<ProviderAddress, BTreeSet<Version>> {
    let mut packages: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let entries = WalkDir::new(folder)
        .min_depth(4)
        .max_depth(5)
        .into_iter()
        .flatten();
    let found = entries.filter_map(|entry| {
        let path = files::slashed(entry.path().strip_prefix(folder).ok()?).to_ascii_lowercase();
        let parts: Vec<&str> = path.split('/').collect();
        let version = match parts[..] {
            [_, _, _, version, platform]
                if platform.contains('_') && !entry.file_type().is_file() =>
            {
                version
            }
            [_, _, name, file] => file
                .strip_prefix(&format!("terraform-provider-{name}_"))?
                .strip_suffix(".zip")?
                .split('_')
                .next()?,
            _ => return None,
        };
        Some((parts[..3].join("/").parse().ok()?, version.parse().ok()?))
    });
    for (address, version) in found {
        packages.entry(address).or_default().insert(version);
    }
    packages
}
