//! A registry of providers and modules, which real Terraform accepts as one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::executables::{self, PLATFORMS};
use crate::{Release, Vendor, archives, days_ago, sha256};

/// The parts of `host/namespace/type`.
fn parts(address: &str) -> [&str; 3] {
    address.split('/').collect::<Vec<_>>().try_into().unwrap()
}

impl Vendor {
    /// Publishes stand-ins for every platform.
    pub fn publish_provider(&self, address: &str, version: &str) -> Release {
        self.publish_provider_for(address, version, &PLATFORMS, None)
    }

    /// `real` is the host's executable. The other platforms get bare headers.
    pub fn publish_provider_for(
        &self,
        address: &str,
        version: &str,
        platforms: &[&str],
        real: Option<&[u8]>,
    ) -> Release {
        let [host, namespace, name] = parts(address);
        let stem = format!("terraform-provider-{name}_{version}");
        let folder = match (host, namespace) {
            ("registry.terraform.io", "hashicorp") => {
                format!("releases.hashicorp.com/terraform-provider-{name}/{version}")
            }
            _ => format!("{host}/files/{namespace}"),
        };
        let mut assets = BTreeMap::new();
        for &platform in platforms {
            let label = format!("{address} {version}");
            let program = real
                .filter(|_| platform == executables::host())
                .map_or_else(
                    || executables::labelled(&executables::header(platform), &label),
                    <[u8]>::to_vec,
                );
            let member = format!(
                "terraform-provider-{name}_v{version}_x5{}",
                if platform.starts_with("windows") {
                    ".exe"
                } else {
                    ""
                }
            );
            self.put(
                &format!("{folder}/{stem}_{platform}.zip"),
                archives::zip(&[("LICENSE.txt", label.as_bytes()), (&member, &program)]),
            );
            assets.insert(
                platform.to_owned(),
                format!("{folder}/{stem}_{platform}.zip"),
            );
        }
        self.put(
            &format!("{folder}/{stem}_manifest.json"),
            r#"{"version":1}"#,
        );
        assets.insert(
            "manifest".to_owned(),
            format!("{folder}/{stem}_manifest.json"),
        );
        let checksums = format!("{folder}/{stem}_SHA256SUMS");
        let release = Release {
            assets,
            signature: Some(format!("{checksums}.72D7468F.sig")),
            checksums: Some(checksums),
        };
        self.register(address, version, &release);
        release
    }

    /// Publishes `registry.corp.example/team/p0` and so on, and returns a module that requires them all.
    pub fn publish_many_providers(&self, count: usize, platforms: &[&str]) -> String {
        let publish = |index| {
            let address = format!("registry.corp.example/team/p{index}");
            self.publish_provider_for(&address, "1.0.0", platforms, None);
            format!("    p{index} = {{ source = \"{address}\" }}\n")
        };
        format!(
            "terraform {{\n  required_providers {{\n{}  }}\n}}\n",
            String::from_iter((0..count).map(publish))
        )
    }

    /// Signs a provider's release as its assets are now, and writes the registry's replies about it.
    pub fn register(&self, address: &str, version: &str, release: &Release) {
        let [host, namespace, name] = parts(address);
        self.sign(release);
        self.edit_json(&format!("{host}/.well-known/terraform.json"), |all| {
            all["providers.v1"] = json!("/v1/providers/")
        });
        let base = format!("{host}/v1/providers/{namespace}/{name}");
        // A registry's own files are linked relatively.
        let link = |target: &str| {
            target
                .strip_prefix(host)
                .map_or_else(|| format!("https://{target}"), str::to_owned)
        };
        let mut platforms = Vec::new();
        for (platform, asset) in &release.assets {
            let Some((os, arch)) = platform.split_once('_') else {
                continue;
            };
            platforms.push(json!({ "os": os, "arch": arch }));
            let reply = json!({
                "protocols": ["5.0"], "os": os, "arch": arch,
                "filename": asset.rsplit('/').next(),
                "download_url": link(asset),
                "shasums_url": release.checksums.as_deref().map(link),
                "shasums_signature_url": release.signature.as_deref().map(link),
                "shasum": sha256(&self.get(asset).unwrap()),
                "signing_keys": { "gpg_public_keys": [{ "key_id": self.signer.fingerprint()[24..], "ascii_armor": self.signer.armored() }] },
            });
            self.put(
                &format!("{base}/{version}/download/{os}/{arch}"),
                reply.to_string(),
            );
        }
        self.edit_json(&format!("{base}/versions"), |list| {
            let mut versions: Vec<Value> = list["versions"].as_array().cloned().unwrap_or_default();
            versions.retain(|listed| listed["version"] != version);
            versions
                .push(json!({ "version": version, "protocols": ["5.0"], "platforms": platforms }));
            *list = json!({ "id": format!("{namespace}/{name}"), "versions": versions });
        });
    }

    /// Publishes a version of `host/namespace/name/system`, whose source is `location`.
    pub fn publish_module(&self, address: &str, version: &str, location: &str) {
        let (host, path) = address.split_once('/').unwrap();
        self.edit_json(&format!("{host}/.well-known/terraform.json"), |all| {
            all["modules.v1"] = json!("/v1/modules/")
        });
        self.put_module_location(
            &format!("{host}/v1/modules/{path}/{version}/download"),
            location,
        );
        self.edit_json(&format!("{host}/v1/modules/{path}/versions"), |list| {
            let mut versions = list["modules"][0]["versions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            versions.push(json!({ "version": version }));
            *list = json!({ "modules": [{ "versions": versions }] });
        });
    }

    /// Adds a version of a provider or a module to its public registry's page of dates.
    pub fn date_in_registry(&self, address: &str, version: &str, days: u32) {
        let (host, path) = address.split_once('/').unwrap();
        let kind = if path.matches('/').count() == 1 {
            "provider"
        } else {
            "module"
        };
        let (target, list, entry) = match host {
            "registry.opentofu.org" => (
                format!("api.opentofu.org/registry/docs/{kind}s/{path}/index.json"),
                "versions",
                json!({ "id": format!("v{version}"), "published": days_ago(days).replace('Z', "+02:00") }),
            ),
            _ => (
                format!("{host}/v2/{kind}s/{path}"),
                "included",
                json!({ "id": "1", "attributes": { "version": version, "published-at": days_ago(days) } }),
            ),
        };
        self.edit_json(&target, |page| {
            page[list] = page[list]
                .as_array()
                .into_iter()
                .flatten()
                .cloned()
                .chain([entry])
                .collect()
        });
    }

    pub fn edit_json(&self, target: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self
            .get(target)
            .map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        edit(&mut value);
        self.put(target, value.to_string());
    }
}
