//! What follows from a provider's address alone: its publisher, its engine and its files' names.

use iacup_shims::base::Result;
use iacup_shims::model::{PackageName, Platform, ProviderAddress, Tool, Version, default_registry};
use iacup_shims::resolve::Dependency;

use crate::sources::wrong_source;
use crate::store::Contents;

pub fn address_of(name: &PackageName) -> Result<&ProviderAddress> {
    name.as_provider().ok_or_else(|| wrong_source(name))
}

/// The tool whose CLI configuration applies to a provider. Outside any root, the provider's
/// registry tells which that is.
pub fn engine_for(dependency: &Dependency, address: &ProviderAddress) -> Tool {
    if let Some(engine) = &dependency.engine {
        return engine.clone();
    }
    if address.host() == default_registry(&Tool::TOFU) {
        Tool::TOFU
    } else {
        Tool::TERRAFORM
    }
}

pub fn is_hashicorps(address: &ProviderAddress) -> bool {
    address.host() == "registry.terraform.io" && address.namespace() == "hashicorp"
}

/// The name with which a provider's archives, and the executable in them, begin.
pub fn file_prefix(address: &ProviderAddress) -> String {
    format!("terraform-provider-{}", address.name())
}

pub fn archive_name(address: &ProviderAddress, version: &Version, platform: Platform) -> String {
    format!("{}_{version}_{platform}.zip", file_prefix(address))
}

pub fn contents(address: &ProviderAddress) -> Contents {
    Contents::Provider {
        prefix: file_prefix(address),
    }
}
