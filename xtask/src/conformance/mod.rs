//! The product's own verifier and parsers, over real vendors' files that are not part of this repository.

mod sigstore;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use iacup::trust::{Checksums, Keyring, Refusal, embedded_key};
use iacup::{Catalog, DownloadReply, parse_version_list};
use iacup_shims::base::TextFile;
use iacup_shims::model::{
    Constraint, Origin, PackageName, Platform, ProviderConstraint, Request, Tool, Verdict, Version,
};
use iacup_shims::project::TerraformLock;
use iacup_shims::resolve::{Dependency, ranked_by_request};
use iacup_shims::settings::Config;
use iacup_shims::settings::Policy;
use iacup_testkit::Vendor;

use crate::tally::Tally;

struct Data {
    dir: PathBuf,
    catalog: Catalog,
}

pub fn run(dir: &Path) -> Result<()> {
    let data = Data {
        dir: dir.to_owned(),
        catalog: Catalog::load(&Config::default())?,
    };
    let mut tally = Tally::default();
    let lists = data.files("hashicorp", "_SHA256SUMS")?;
    tally.check("there are twelve HashiCorp lists, or more", || {
        (lists.len() >= 12)
            .then_some(())
            .context("some are missing")
    });
    for list in &lists {
        tally.check(
            &format!("{list} verifies, and not with one byte changed"),
            || data.hashicorp_list(list),
        );
    }
    tally.check(
        "the leaked key's signature is refused, even if the key is trusted",
        || data.leaked_key(),
    );
    tally.check(
        "every edition of HashiCorp's key gives its own verdicts",
        || data.key_editions(),
    );
    tally.check(
        "the compiled-in fingerprints are those of the vendors' keys",
        || data.fingerprints(),
    );
    tally.check(
        "OpenTofu's list has our asset names, and its cosign signature is not taken for OpenPGP",
        || data.opentofu(),
    );
    tally.check(
        "the vendors' indexes give their versions, and HashiCorp's our URLs",
        || data.indexes(),
    );
    tally.check("only a tool's own tags are its versions", || data.tags());
    tally.check(
        "every required_version case gives Terraform's verdict",
        || data.required_versions(),
    );
    tally.check(
        "every provider constraint case gives Terraform's choice and normal form",
        || data.provider_constraints(),
    );
    for lock in data.files("locks", ".hcl")? {
        tally.check(&format!("{lock} survives a read and a write"), || {
            data.lock_file(&lock)
        });
    }
    tally.check("both registries' replies are read, with their keys", || {
        data.registry_replies()
    });
    sigstore::check(&data, &mut tally);
    tally.finish("conformance")
}

impl Data {
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.dir.join(name))
            .with_context(|| format!("cannot read {name} in {}", self.dir.display()))
    }

    fn text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8(self.read(name)?)?)
    }

    fn files(&self, folder: &str, ending: &str) -> Result<BTreeSet<String>> {
        let entries = fs::read_dir(self.dir.join(folder))
            .with_context(|| format!("cannot list {folder} in {}", self.dir.display()))?;
        let names = entries
            .flatten()
            .map(|entry| format!("{folder}/{}", entry.file_name().display()));
        Ok(names.filter(|name| name.ends_with(ending)).collect())
    }

    fn keys(&self, name: &str) -> Result<Keyring> {
        Keyring::parse(&self.read(&format!("keys/{name}.asc"))?).map_err(|cause| anyhow!(cause))
    }

    fn embedded(&self) -> Result<Keyring> {
        let fingerprint = self
            .catalog
            .get(&Tool::TERRAFORM)?
            .fingerprint
            .as_ref()
            .context("no fingerprint")?;
        Keyring::parse(
            embedded_key(fingerprint)
                .context("the embedded key is another")?
                .as_bytes(),
        )
        .map_err(|cause| anyhow!(cause))
    }

    /// The platforms whose asset, as the catalog names it, is in a checksum list.
    fn platforms(&self, tool: &Tool, version: &str, list: &[u8]) -> Result<Vec<String>> {
        let (version, checksums) = (version.parse()?, Checksums::parse(list, "the list")?);
        let layout = self.catalog.get(tool)?.layout(&version).context("no era")?;
        let is_listed = |platform: &Platform| {
            layout.asset(&version, *platform).is_ok_and(|url| {
                checksums
                    .get(url.path().rsplit('/').next().unwrap_or_default())
                    .is_some()
            })
        };
        Ok(Platform::ALL
            .iter()
            .filter(|platform| is_listed(platform))
            .map(ToString::to_string)
            .collect())
    }

    fn hashicorp_list(&self, name: &str) -> Result<()> {
        let mut list = self.read(name)?;
        let signature = self
            .read(&format!("{name}.72D7468F.sig"))
            .or_else(|_| self.read(&format!("{name}.sig")))?;
        let signer = self
            .embedded()?
            .verify(&list, &signature)
            .map_err(|refusal| anyhow!("{refusal}"))?;
        ensure!(signer.to_string().ends_with("72D7468F"));

        let version = name.split('_').nth(1).context("no version")?;
        let platforms = self.platforms(&Tool::TERRAFORM, version, &list)?;
        let on_apple_silicon = version.parse::<Version>()? >= Version::new(1, 0, 2);
        ensure!(
            platforms.contains(&"linux_amd64".into())
                && platforms.contains(&"darwin_arm64".into()) == on_apple_silicon
        );

        list[0] ^= 1;
        ensure!(matches!(
            self.embedded()?.verify(&list, &signature),
            Err(Refusal::Invalid(_))
        ));
        Ok(())
    }

    fn leaked_key(&self) -> Result<()> {
        let name = "hashicorp/terraform_0.13.1_SHA256SUMS";
        for ring in [self.embedded()?, self.keys("hashicorp-348FFC4C-REVOKED")?] {
            let outcome = ring.verify(
                &self.read(name)?,
                &self.read(&format!("{name}.348FFC4C.sig"))?,
            );
            ensure!(outcome.is_err_and(|refusal| refusal.to_string().contains("leaked")));
        }
        Ok(())
    }

    fn key_editions(&self) -> Result<()> {
        for (edition, verdicts) in [
            ("expired", [true, false]),
            ("extended", [true, true]),
            ("two-blocks", [true, true]),
        ] {
            for (version, expected) in ["1.5.7", "1.15.8"].into_iter().zip(verdicts) {
                let name = format!("hashicorp/terraform_{version}_SHA256SUMS");
                let ring = self.keys(&format!("hashicorp-72D7468F-{edition}"))?;
                let outcome = ring.verify(&self.read(&name)?, &self.read(&format!("{name}.sig"))?);
                ensure!(
                    outcome.is_ok() == expected,
                    "{edition} on {version}: {outcome:?}"
                );
            }
        }
        Ok(())
    }

    fn fingerprints(&self) -> Result<()> {
        for (tool, file) in [(Tool::TOFU, "opentofu"), (Tool::TERRAGRUNT, "gruntwork")] {
            let fingerprint = self
                .catalog
                .get(&tool)?
                .fingerprint
                .as_ref()
                .context("no fingerprint")?;
            ensure!(
                self.keys(file)?
                    .only(fingerprint)
                    .is_some_and(|ring| ring.has_signing_key()),
                "{tool}"
            );
        }
        Ok(())
    }

    fn opentofu(&self) -> Result<()> {
        let list = self.read("opentofu/tofu_1.6.0_SHA256SUMS")?;
        ensure!(
            self.platforms(&Tool::TOFU, "1.6.0", &list)?.len() == 7,
            "all but windows_arm64"
        );
        ensure!(
            self.keys("opentofu")?
                .verify(&list, &self.read("opentofu/tofu_1.6.0_SHA256SUMS.sig")?)
                .is_err()
        );

        let (release, version) = (
            self.text("api/github-opentofu-release-v1.6.0.json")?,
            Version::new(1, 6, 0),
        );
        let (layout, platform) = (
            self.catalog
                .get(&Tool::TOFU)?
                .layout(&version)
                .context("no era")?,
            "linux_arm64".parse()?,
        );
        for url in layout
            .signatures(&version, platform)?
            .into_iter()
            .chain(layout.checksums(&version, platform)?)
            .chain([layout.asset(&version, platform)?])
        {
            ensure!(
                release.contains(&format!("\"{url}\"")),
                "{url} is not in the real release"
            );
        }
        Ok(())
    }

    fn versions(&self, tool: &Tool, body: &[u8]) -> Result<BTreeSet<Version>> {
        parse_version_list(body, self.catalog.get(tool)?).context("it was not read as a list")
    }

    fn indexes(&self) -> Result<()> {
        for (tool, name, count) in [
            (Tool::TERRAFORM, "hashicorp-terraform-index-trimmed", 4),
            (Tool::TERRAFORM, "hashicorp-terraform-index-old-trimmed", 3),
            (Tool::TOFU, "github-opentofu-releases-trimmed", 4),
        ] {
            let versions = self.versions(&tool, &self.read(&format!("api/{name}.json"))?)?;
            ensure!(versions.len() == count, "{name}: {versions:?}");
        }
        let (index, version) = (
            self.text("api/hashicorp-terraform-1.7.0-index.json")?,
            Version::new(1, 7, 0),
        );
        let layout = self
            .catalog
            .get(&Tool::TERRAFORM)?
            .layout(&version)
            .context("no era")?;
        let url = layout.asset(&version, "windows_386".parse()?)?;
        ensure!(
            index.contains(url.as_str()),
            "{url} is not in the real index"
        );
        Ok(())
    }

    fn tags(&self) -> Result<()> {
        let versions = |tool: &Tool| {
            let tags: Vec<String> = self
                .text(&format!("{tool}-tags.txt"))?
                .lines()
                .map(str::to_owned)
                .collect();
            anyhow::Ok((
                self.versions(tool, Vendor::git_advertisement(&tags).as_bytes())?,
                tags,
            ))
        };
        let (kustomize, _) = versions(&Tool::KUSTOMIZE)?;
        ensure!(
            kustomize.range(Version::new(3, 2, 1)..).count() == 71
                && !kustomize.contains(&Version::new(3, 3, 1))
        );
        ensure!(
            kustomize.first() == Some(&Version::new(1, 0, 1))
                && kustomize.last() == Some(&Version::new(5, 8, 1))
        );
        let (terragrunt, tags) = versions(&Tool::TERRAGRUNT)?;
        ensure!(terragrunt.len() == tags.iter().filter(|tag| tag.starts_with('v')).count());
        ensure!(terragrunt.last() == Some(&Version::new(1, 1, 3)));
        Ok(())
    }

    /// The rows of a table, split at tabs and not trimmed.
    fn rows(&self, name: &str) -> Result<Vec<Vec<String>>> {
        let rows: Vec<Vec<String>> = self
            .text(name)?
            .lines()
            .skip(1)
            .map(|row| row.split('\t').map(str::to_owned).collect())
            .collect();
        ensure!(!rows.is_empty(), "{name} is empty");
        Ok(rows)
    }

    fn provider_constraints(&self) -> Result<()> {
        let name = PackageName::Provider("registry.terraform.io/hashicorp/aws".parse()?);
        let provider = |constraint: &ProviderConstraint| {
            Dependency::new(
                name.clone(),
                Request::Provider(constraint.clone()),
                Origin::CommandLine,
                &Policy::default(),
            )
        };
        for row in self.rows("provider-constraint-cases.tsv")? {
            let available: Vec<Version> = row[1]
                .split(' ')
                .map(str::parse)
                .collect::<Result<_, _>>()?;
            let found = match row[0].parse::<ProviderConstraint>().map(|constraint| {
                (
                    ranked_by_request(&provider(&constraint), &available)
                        .into_iter()
                        .next(),
                    constraint,
                )
            }) {
                Ok((Some(selected), constraint)) => [selected.to_string(), constraint.to_string()],
                Ok((None, _)) => ["none".to_owned(), String::new()],
                Err(_) => ["invalid".to_owned(), String::new()],
            };
            ensure!(
                found == row[2..],
                "`{}` gives {found:?}, and Terraform {:?}",
                row[0],
                &row[2..]
            );
        }
        Ok(())
    }

    fn lock_file(&self, name: &str) -> Result<()> {
        let lock = TerraformLock::parse(TextFile::decode(Path::new(name), self.read(name)?)?)?;
        ensure!(
            lock.render() == self.read(name)?,
            "it became:\n{}",
            String::from_utf8_lossy(&lock.render())
        );
        Ok(())
    }

    fn registry_replies(&self) -> Result<()> {
        for (registry, tool) in [
            ("terraform-io", Tool::TERRAFORM),
            ("opentofu-org", Tool::TOFU),
        ] {
            let reply: DownloadReply = serde_json::from_slice(
                &self.read(&format!("api/registry-{registry}-null-3.2.1-download.json"))?,
            )?;
            let fingerprint = self
                .catalog
                .get(&tool)?
                .fingerprint
                .as_ref()
                .context("no fingerprint")?;
            ensure!(
                reply
                    .keys()
                    .flatten()
                    .filter_map(|keys| keys.only(fingerprint))
                    .any(|key| key.has_signing_key()),
                "{registry}"
            );
            ensure!(reply.filename.starts_with("terraform-provider-null_3.2.1_"));
        }
        Ok(())
    }

    fn required_versions(&self) -> Result<()> {
        for row in self.rows("required-version-cases.tsv")? {
            let found = verdict(&row[0], &row[1].parse()?);
            ensure!(
                found == row[2],
                "`{}` is {found}, and Terraform says {}",
                row[0],
                row[2]
            );
        }
        Ok(())
    }
}

pub fn verdict(constraint: &str, version: &Version) -> &'static str {
    match constraint
        .parse::<Constraint>()
        .map(|constraint| constraint.verdict(version))
    {
        Ok(Verdict::Match) => "match",
        Ok(Verdict::NoMatch) => "nomatch",
        Ok(Verdict::PrereleaseRejected) => "prerelease-rejected",
        Err(_) => "invalid",
    }
}
