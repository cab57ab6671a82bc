//! mise and aqua, set up to install Terraform from the loopback vendor.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use iacup_testkit::Sandbox;

use super::TERRAFORM;
use crate::real_tools;

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Mise,
    Aqua,
}

impl Peer {
    pub const ALL: [Self; 2] = [Self::Mise, Self::Aqua];

    pub fn program(self) -> Result<PathBuf> {
        let (name, version) = if self == Self::Mise {
            ("mise", "2026.4.3")
        } else {
            ("aqua", "2.56.2")
        };
        Ok(real_tools::package(name, version, true)?
            .join("bin")
            .join(name))
    }

    /// Pins Terraform in the sandbox's project.
    pub fn configure(self, sandbox: &mut Sandbox) {
        let mirror = sandbox.vendor.mirror_url();
        if self == Self::Mise {
            let release = format!(
                r#"[{{"tag_name":"v{TERRAFORM}","draft":false,"prerelease":false,"created_at":"2026-01-01T00:00:00Z","assets":[]}}]"#
            );
            sandbox
                .vendor
                .put("api.github.com/repos/hashicorp/terraform/releases", release);
            let settings = format!(
                "[settings]\nuse_versions_host = false\nuse_versions_host_track = false\ntrusted_config_paths = [{:?}]\n\
                 [settings.url_replacements]\n'regex:^https://([^/]+)' = \"{mirror}/$1\"\n",
                sandbox.project
            );
            sandbox.write(sandbox.user.join(".config/mise/config.toml"), settings);
            sandbox.write(
                "mise.toml",
                format!("[tools]\nterraform = \"{TERRAFORM}\"\n"),
            );
            return;
        }
        let stem =
            format!("{mirror}/releases.hashicorp.com/terraform/{TERRAFORM}/terraform_{TERRAFORM}");
        let registries =
            "registries:\n- {name: local, type: local, path: registry.yaml}\npackages:\n";
        sandbox.write("aqua.yaml", format!("checksum:\n  enabled: true\n{registries}- {{name: hashicorp/terraform@v{TERRAFORM}, registry: local}}\n"));
        let package = "- type: http\n  repo_owner: hashicorp\n  repo_name: terraform";
        let checksum =
            format!("checksum: {{type: http, url: \"{stem}_SHA256SUMS\", algorithm: sha256}}");
        sandbox.write(
            "registry.yaml",
            format!(
                "packages:\n{package}\n  url: {stem}_{{{{.OS}}}}_{{{{.Arch}}}}.zip\n  {checksum}\n"
            ),
        );
        let policy = sandbox.write("policy.yaml", format!("{registries}- registry: local\n"));
        sandbox.set("AQUA_POLICY_CONFIG", policy);
        sandbox.set("AQUA_ROOT_DIR", sandbox.root.join("aqua"));
    }

    /// aqua installs only as it runs a tool, unless it can fetch its own proxy from GitHub.
    pub fn install(self, sandbox: &Sandbox) -> Result<Command> {
        let mut command = sandbox.command(self.program()?);
        command.args(if self == Self::Mise {
            &["install"][..]
        } else {
            &["exec", "--", "terraform", "-help"]
        });
        Ok(command)
    }

    pub fn shim(self, sandbox: &Sandbox) -> Result<Command> {
        if self == Self::Mise {
            Ok(sandbox.command(sandbox.user.join(".local/share/mise/shims/terraform")))
        } else {
            self.install(sandbox)
        }
    }
}
