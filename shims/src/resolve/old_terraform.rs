//! What Terraform before 0.14 cannot do. Other code asks for a capability here, and compares no
//! version for it.
//!
//! OpenTofu, and a Terraform whose version is not known, are taken to behave as the newest does.

use super::Engine;
use crate::model::{ProviderAddress, Tool};

impl Engine {
    /// Whether it reads and writes `.terraform.lock.hcl`. Only an engine that does not takes its
    /// providers' versions from `[providers]`.
    pub fn has_lock_file(&self) -> bool {
        !self.is_terraform_before([0, 14, 0])
    }

    /// Whether its providers have a host and a namespace. Otherwise a module names a provider only
    /// by its name.
    pub fn has_provider_namespaces(&self) -> bool {
        !self.is_terraform_before([0, 13, 0])
    }

    /// Whether it takes providers as executables side by side in one folder, and can fetch the rest
    /// itself. Later versions take the layout of a mirror, through `-plugin-dir`, which is all or
    /// nothing.
    pub fn has_flat_plugin_folder(&self) -> bool {
        self.is_terraform_before([0, 13, 0])
    }

    /// Whether it finds its modules through a `modules.json` as iacup writes it.
    pub fn reads_modules_manifest(&self) -> bool {
        !self.is_terraform_before([0, 12, 0])
    }

    /// Whether both addresses mean one provider to this engine.
    pub fn is_same_provider(&self, left: &ProviderAddress, right: &ProviderAddress) -> bool {
        if self.has_provider_namespaces() {
            left == right
        } else {
            left.name() == right.name()
        }
    }

    fn is_terraform_before(&self, release: [u64; 3]) -> bool {
        self.tool == Tool::TERRAFORM
            && self
                .version
                .as_ref()
                .is_some_and(|version| version.numbers() < release)
    }
}
