//! Where a person can read about a release.

use iacup_shims::model::{Arch, Os, PackageName, Platform, Version};

use super::Sources;

const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
const TOFU_REGISTRY: &str = "registry.opentofu.org";

/// `None` for a private registry or a company's own server, whose pages iacup cannot know.
pub fn release_page(sources: &Sources, name: &PackageName, version: &Version) -> Option<String> {
    let on_github =
        |repository: &str| format!("https://github.com/{repository}/releases/tag/v{version}");
    match name {
        PackageName::Provider(address) => {
            in_registry("provider", &address.to_string(), &version.to_string())
        }
        PackageName::Ruleset(address) => {
            address.source().strip_prefix("github.com/").map(on_github)
        }
        PackageName::Tool(tool) => {
            let url = sources
                .tools
                .url(&name.package(version, Platform::new(Os::Linux, Arch::Amd64)))
                .ok()?;
            let of_download = url
                .path()
                .rsplit_once('/')
                .and_then(|(folder, _)| folder.split_once("/releases/download/"));
            if let Some((repository, tag)) =
                of_download.filter(|_| url.host_str() == Some("github.com"))
            {
                return Some(format!("https://github.com{repository}/releases/tag/{tag}"));
            }
            let repository = tool
                .other_names()
                .iter()
                .find_map(|other| other.strip_prefix("aqua:"))?;
            Some(on_github(
                &Vec::from_iter(repository.split('/').take(2)).join("/"),
            ))
        }
        PackageName::Iacup => None,
    }
}

/// `version` is a registry's, or a Git tag.
pub fn module_page(address: &str, version: &str) -> Option<String> {
    match address.split('/').next()? {
        _ if version.contains(' ') => None,
        "github.com" => Some(format!("https://{address}/releases/tag/{version}")),
        "gitlab.com" => Some(format!("https://{address}/-/tags/{version}")),
        _ => in_registry("module", address, version),
    }
}

fn in_registry(kind: &str, address: &str, version: &str) -> Option<String> {
    match address.split_once('/')? {
        (TERRAFORM_REGISTRY, path) => Some(format!(
            "https://{TERRAFORM_REGISTRY}/{kind}s/{path}/{version}"
        )),
        (TOFU_REGISTRY, path) => Some(format!(
            "https://search.opentofu.org/{kind}/{path}/v{version}"
        )),
        _ => None,
    }
}
