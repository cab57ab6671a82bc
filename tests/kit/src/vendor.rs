//! The release layouts of the first four tools, and every tool's list of versions.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Mutex;

use serde_json::json;

use crate::executables::{self, PLATFORMS};
use crate::{Server, Signer, Sigstore, archives, companions, sha256};

pub struct Vendor {
    server: Server,
    pub signer: Signer,
    pub sigstore: Sigstore,
    versions: Mutex<BTreeMap<String, Vec<String>>>,
}

/// Where a published release is, as targets of the server.
pub struct Release {
    /// By platform.
    pub assets: BTreeMap<String, String>,
    pub checksums: Option<String>,
    pub signature: Option<String>,
}

impl Release {
    /// The host's build.
    pub fn asset(&self) -> &str {
        &self.assets[&executables::host()]
    }
}

impl Deref for Vendor {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

pub(crate) fn numbers(version: &str) -> Vec<u32> {
    version
        .split(['.', '-'])
        .take(3)
        .map(|part| part.parse().unwrap())
        .collect()
}

fn tag(tool: &str, version: &str) -> String {
    if tool == "kustomize" && numbers(version) >= vec![3, 2, 1] {
        format!("kustomize/v{version}")
    } else if tool == "kubectl" {
        format!("kubernetes-{version}")
    } else {
        format!("v{version}")
    }
}

fn repository(tool: &str) -> &str {
    match tool {
        "tofu" => "opentofu/opentofu",
        "terragrunt" => "gruntwork-io/terragrunt",
        _ => companions::repository(tool).unwrap_or("kubernetes-sigs/kustomize"),
    }
}

/// A build's file name and contents.
fn asset(tool: &str, version: &str, platform: &str, program: &[u8]) -> (String, Vec<u8>) {
    let (windows, numbers) = (platform.starts_with("windows"), numbers(version));
    let exe = if windows { ".exe" } else { "" };
    let member = match (tool, version) {
        ("kustomize", "5.2.0") => "output/kustomize".to_owned(),
        ("kustomize", "5.2.1") => "kustomize".to_owned(),
        _ => format!("{tool}{exe}"),
    };
    let zip = || archives::zip(&[("LICENSE.txt", b"terms\n"), (&member, program)]);
    match tool {
        "terraform" | "tofu" => (format!("{tool}_{version}_{platform}.zip"), zip()),
        "terragrunt" => (format!("terragrunt_{platform}{exe}"), program.to_vec()),
        _ if numbers <= vec![3, 2, 0] => (
            format!("kustomize_{version}_{platform}{exe}"),
            program.to_vec(),
        ),
        _ if numbers <= vec![3, 2, 3] => (
            format!("kustomize_kustomize.v{version}_{platform}{exe}"),
            program.to_vec(),
        ),
        _ if windows && numbers >= vec![5, 2, 0] => {
            (format!("kustomize_v{version}_{platform}.zip"), zip())
        }
        _ => (
            format!("kustomize_v{version}_{platform}.tar.gz"),
            archives::tar_gz(&[(&member, program)]),
        ),
    }
}

/// The checksum list's name, and its signature's.
fn list_names(tool: &str, version: &str) -> (Option<String>, Option<String>) {
    let numbers = numbers(version);
    let (list, suffix) = match tool {
        "terraform" => (
            Some(format!("terraform_{version}_SHA256SUMS")),
            Some(".72D7468F.sig"),
        ),
        "tofu" => (Some(format!("tofu_{version}_SHA256SUMS")), Some(".gpgsig")),
        "terragrunt" => (
            (numbers > vec![0, 18, 0]).then(|| "SHA256SUMS".into()),
            (numbers >= vec![0, 98, 0]).then_some(".gpgsig"),
        ),
        _ => (
            (!["3.2.1", "3.2.2", "3.2.3", "5.2.0", "5.2.1"].contains(&version))
                .then(|| "checksums.txt".into()),
            None,
        ),
    };
    (
        list.clone(),
        list.zip(suffix).map(|(list, suffix)| list + suffix),
    )
}

impl Vendor {
    pub fn start() -> Self {
        Self::signing_with(Signer::generate())
    }

    pub fn signing_with(signer: Signer) -> Self {
        Self {
            server: Server::start(),
            signer,
            sigstore: Sigstore::generate(),
            versions: Mutex::default(),
        }
    }

    /// Publishes stand-ins, which print `<tool> <version>`, for every platform.
    pub fn publish(&self, tool: &str, version: &str) -> Release {
        self.publish_for(tool, version, &PLATFORMS)
    }

    pub fn publish_all(&self, tool: &str, versions: &[&str]) {
        versions
            .iter()
            .for_each(|version| drop(self.publish(tool, version)));
    }

    pub fn publish_for(&self, tool: &str, version: &str, platforms: &[&str]) -> Release {
        let build = |&platform| {
            (
                platform,
                executables::program(platform, &format!("{tool} {version}")),
            )
        };
        self.publish_programs(
            tool,
            version,
            &platforms.iter().map(build).collect::<Vec<_>>(),
        )
    }

    /// Publishes `program` as the host's build, beside bare headers for the other platforms.
    pub fn publish_real(&self, tool: &str, version: &str, program: &[u8]) -> Release {
        let build = |platform| {
            (
                platform,
                if platform == executables::host() {
                    program.to_vec()
                } else {
                    executables::program(platform, version)
                },
            )
        };
        self.publish_programs(tool, version, &PLATFORMS.map(build))
    }

    pub fn publish_programs(
        &self,
        tool: &str,
        version: &str,
        programs: &[(&str, Vec<u8>)],
    ) -> Release {
        let folder = match tool {
            "terraform" => format!("releases.hashicorp.com/terraform/{version}"),
            _ => format!(
                "github.com/{}/releases/download/{}",
                repository(tool),
                tag(tool, version)
            ),
        };
        let mut assets = BTreeMap::new();
        for (platform, program) in programs {
            let (name, contents) = asset(tool, version, platform, program);
            self.put(&format!("{folder}/{name}"), contents);
            assets.insert(platform.to_string(), format!("{folder}/{name}"));
        }
        let (checksums, signature) = list_names(tool, version);
        let inside = |name: String| format!("{folder}/{name}");
        let release = Release {
            assets,
            checksums: checksums.map(inside),
            signature: signature.map(inside),
        };
        self.sign(&release);
        self.announce(tool, version);
        release
    }

    /// Replaces the host's archive, with a checksum and a signature that are right for the new bytes.
    pub fn republish(&self, release: &Release, archive: Vec<u8>) {
        self.put(release.asset(), archive);
        self.sign(release);
    }

    /// Writes the checksum list and its signature for the assets as they are now.
    pub fn sign(&self, release: &Release) {
        self.sign_days_ago(release, 0);
    }

    pub fn sign_days_ago(&self, release: &Release, days: u32) {
        let line = |target: &String| {
            format!(
                "{}  {}\n",
                sha256(&self.get(target).unwrap()),
                target.rsplit('/').next().unwrap()
            )
        };
        let list: String = release.assets.values().map(line).collect();
        release
            .signature
            .iter()
            .for_each(|target| self.put(target, self.signer.sign_days_ago(list.as_bytes(), days)));
        release
            .checksums
            .iter()
            .for_each(|target| self.put(target, list.clone()));
    }

    /// Adds a version to the vendor's list, whether or not it has a release.
    pub fn announce(&self, tool: &str, version: &str) {
        let mut all = self.versions.lock().unwrap();
        let versions = all.entry(tool.to_owned()).or_default();
        versions.push(version.to_owned());
        match tool {
            "terraform" | "packer" => {
                let entries: BTreeMap<_, _> = versions
                    .iter()
                    .map(|version| (version, json!({ "version": version })))
                    .collect();
                self.put(
                    &format!("releases.hashicorp.com/{tool}/index.json"),
                    json!({ "name": tool, "versions": entries }).to_string(),
                );
            }
            "tofu" => {
                let entries: Vec<_> = versions
                    .iter()
                    .map(|version| json!({ "id": version, "files": [] }))
                    .collect();
                self.put(
                    "get.opentofu.org/tofu/api.json",
                    json!({ "versions": entries }).to_string(),
                );
            }
            _ => {
                let others = ["api/v9.9.9".to_owned(), "alpha-2025031901".to_owned()];
                let tags: Vec<String> = versions
                    .iter()
                    .map(|version| tag(tool, version))
                    .chain(others)
                    .collect();
                self.put(
                    &format!("github.com/{}.git/info/refs", repository(tool)),
                    Self::git_advertisement(&tags),
                );
            }
        }
    }

    pub fn git_advertisement(tags: &[String]) -> String {
        let packet = |line: String| format!("{:04x}{line}\n", line.len() + 5);
        let commit = "1".repeat(40);
        let refs = tags.iter().flat_map(|tag| {
            [
                format!("{commit} refs/tags/{tag}"),
                format!("{commit} refs/tags/{tag}^{{}}"),
            ]
        });
        let refs: String = [format!(
            "{commit} HEAD\0multi_ack symref=HEAD:refs/heads/main"
        )]
        .into_iter()
        .chain(refs)
        .map(packet)
        .collect();
        format!(
            "{}0000{refs}0000",
            packet("# service=git-upload-pack".to_owned())
        )
    }
}
