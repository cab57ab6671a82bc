//! Where a person can read about a release.

use iacup_shims::model::{Arch, Os, Package, PackageName, Platform, Tool, Version};

use super::Sources;

const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
const TOFU_REGISTRY: &str = "registry.opentofu.org";

/// The web page of a package's release. There is none for a private registry or a company's own
/// server, whose pages iacup cannot know.
pub fn release_page(sources: &Sources, name: &PackageName, version: &Version) -> Option<String> {
    match name {
        PackageName::Provider(address) => {
            registry_page("provider", &address.to_string(), &version.to_string())
        }
        PackageName::Ruleset(address) => {
            let source = address.source();
            let repository = source.strip_prefix("github.com/")?;
            Some(github_page(repository, version))
        }
        PackageName::Tool(tool) => {
            let build = name.package(version, Platform::new(Os::Linux, Arch::Amd64));
            tool_page(sources, tool, &build)
        }
        PackageName::Iacup => None,
    }
}

/// The web page of a module's release, where `version` is a registry's version or a Git tag.
pub fn module_page(address: &str, version: &str) -> Option<String> {
    if version.contains(' ') {
        return None;
    }
    match address.split('/').next()? {
        "github.com" => Some(format!("https://{address}/releases/tag/{version}")),
        "gitlab.com" => Some(format!("https://{address}/-/tags/{version}")),
        _ => registry_page("module", address, version),
    }
}

/// The release on GitHub that `build` is downloaded from. For a tool that is published elsewhere,
/// its name in aqua tells the repository.
fn tool_page(sources: &Sources, tool: &Tool, build: &Package) -> Option<String> {
    let url = sources.tools.url(build).ok()?;
    if url.host_str() == Some("github.com")
        && let Some((folder, _file)) = url.path().rsplit_once('/')
        && let Some((repository, tag)) = folder.split_once("/releases/download/")
    {
        return Some(format!("https://github.com{repository}/releases/tag/{tag}"));
    }

    let mut names = tool.other_names().iter();
    let name_in_aqua = names.find_map(|name| name.strip_prefix("aqua:"))?;
    let owner_and_name: Vec<&str> = name_in_aqua.split('/').take(2).collect();
    Some(github_page(&owner_and_name.join("/"), &build.version))
}

fn github_page(repository: &str, version: &Version) -> String {
    format!("https://github.com/{repository}/releases/tag/v{version}")
}

/// A release's page in one of the public registries. `kind` is `provider` or `module`.
fn registry_page(kind: &str, address: &str, version: &str) -> Option<String> {
    let page = match address.split_once('/')? {
        (TERRAFORM_REGISTRY, path) => {
            format!("https://{TERRAFORM_REGISTRY}/{kind}s/{path}/{version}")
        }
        (TOFU_REGISTRY, path) => format!("https://search.opentofu.org/{kind}/{path}/v{version}"),
        _ => return None,
    };
    Some(page)
}
