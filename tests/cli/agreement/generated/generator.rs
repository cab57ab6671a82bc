//! Makes a random repository that has a solution.
//!
//! Its roots are in two groups. The pins and constraints of a group all allow one version of the
//! first wave, the group's anchor, and whatever else limits a version allows that whole wave.

use rand::prelude::{Rng, SeedableRng, StdRng};

use super::super::publish::WEEK;
use super::super::{Job, workflow};
use super::features::Feature;
use super::releases::{Home, Release, RemoteModule, TERRAFORM, THING_RELEASES, Wave};
use super::repository::{Repository, Root, VersionFrom};
use crate::hcl::{calling, calling_version, needing_aws, unit_of};
use crate::requiring;

struct Group {
    dir: &'static str,
    anchor: &'static str,
    /// The anchor's minor line.
    line: &'static str,
}

const LEGACY: Group = Group {
    dir: "legacy",
    anchor: "1.5.5",
    line: "1.5",
};

const LIVE: Group = Group {
    dir: "live",
    anchor: "1.6.2",
    line: "1.6",
};

/// Constraints on Terraform that allow both anchors.
const TERRAFORM_LIMITS: [&str; 5] = [
    ">= 1.3",
    "< 1.9.0",
    "< 1.6.5",
    "!= 1.5.7, != 1.5.9",
    ">= 1.5, != 1.6.6, < 1.6.9",
];
const AWS_LIMITS: [&str; 5] = [">= 3.0", "~> 3.1", "< 3.4", "!= 4.1.0", "< 4.2"];
const MODULE_LIMITS: [&str; 4] = ["~> 1.0", ">= 1.0", "1.0.0", "!= 1.2.0, < 2"];
const DENIALS: [&str; 6] = [
    "terraform@1.9",
    "terraform@1.6.6",
    "terraform@1.5.9",
    "hashicorp/aws@>= 4",
    "acme/thing@1.2.0",
    "module:acme/m0/aws@>= 1.2",
];

pub fn generate(seed: u64) -> Repository {
    let mut generator = Generator {
        random: StdRng::seed_from_u64(seed),
        repository: Repository::default(),
        calls: Vec::new(),
    };
    generator.add_top();
    generator.add_installed_versions();
    generator.repository
}

struct Generator {
    random: StdRng,
    repository: Repository,
    /// The `module` blocks so far. Another root may repeat one, and so share its entry in the lock.
    calls: Vec<String>,
}

impl Generator {
    fn one_in(&mut self, count: u32) -> bool {
        self.random.gen_range(0..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.gen_range(0..choices.len())]
    }

    fn note(&mut self, feature: Feature) {
        self.repository.features.insert(feature);
    }

    /// Decides whether to add a feature, and notes it if so.
    fn adds(&mut self, feature: Feature, one_in: u32) -> bool {
        let is_added = self.one_in(one_in);
        if is_added {
            self.note(feature);
        }
        is_added
    }

    fn append(&mut self, dir: &str, name: &str, text: &str) {
        let path = format!("{dir}/{name}").trim_start_matches('/').to_owned();
        *self.repository.files.entry(path).or_default() += text;
    }

    fn add_top(&mut self) {
        let is_pinned = self.adds(Feature::PinAtTop, 2);
        if is_pinned {
            let request = self.pick(&["1", "~> 1.5", "latest"]);
            self.add_pin("", request);
        }
        // With a pin at the top, a workflow would decide nothing.
        let has_workflow = !is_pinned && !self.one_in(4);
        for group in [&LEGACY, &LIVE] {
            self.add_group(group, is_pinned, has_workflow);
        }
        self.add_workflow();

        self.add_policy("");
        if self.adds(Feature::Ruleset, 3) {
            self.append("lint", "iacup.toml", "[tools]\ntflint = \"0.62.1\"\n");
        }
        if self.adds(Feature::ProviderPin, 3) {
            let pins = "[tools]\nterraform = \"1.6\"\n[providers]\n\"acme/thing\" = \"~> 1.0\"\n";
            self.append("plugins", "iacup.toml", pins);
        }
    }

    fn add_group(&mut self, group: &Group, is_pinned_above: bool, has_workflow: bool) {
        let is_pinned = self.adds(Feature::PinInFolderWithoutCode, 3);
        if is_pinned {
            self.add_pin_for(group, group.dir);
        }
        let version_from = if is_pinned || is_pinned_above {
            VersionFrom::Pin
        } else if has_workflow {
            VersionFrom::Workflow
        } else {
            VersionFrom::Constraint
        };
        for name in ["a", "b"] {
            self.add_root(group, format!("{}/{name}", group.dir), version_from);
        }
        if self.adds(Feature::NestedPolicy, 4) {
            self.add_policy(group.dir);
        }
    }

    fn add_root(&mut self, group: &Group, dir: String, mut version_from: VersionFrom) {
        let mut required_version = None;
        if self.adds(Feature::PinInRoot, 5) {
            self.add_pin_for(group, &dir);
            version_from = VersionFrom::Pin;
        } else if self.one_in(10) {
            self.add_pin(&dir, "min-required");
            version_from = VersionFrom::Pin;
            required_version = Some(format!(">= {}", group.anchor));
        } else if version_from == VersionFrom::Constraint {
            self.note(Feature::NoPin);
            required_version = Some(format!("~> {}", group.line));
        } else if self.one_in(3) {
            required_version = Some(self.pick(&TERRAFORM_LIMITS).to_owned());
        }

        if required_version.is_none() && self.adds(Feature::Unit, 5) {
            self.add_unit(&dir);
        } else {
            let code = self.root_code(required_version.as_deref());
            self.append(&dir, "main.tf", &code);
        }
        self.repository.roots.push(Root { dir, version_from });
    }

    fn root_code(&mut self, required_version: Option<&str>) -> String {
        let mut code = required_version.map(requiring).unwrap_or_default();
        if self.adds(Feature::Provider, 2) {
            code += &needing_aws(self.pick(&AWS_LIMITS));
        }
        if self.adds(Feature::LocalModule, 5) {
            code += &self.call_of_local_module();
        } else if !self.one_in(3) {
            code += &self.call_of_remote_module();
        }
        code
    }

    fn add_unit(&mut self, dir: &str) {
        let name = self.add_remote_module(Home::Registry);
        let source = format!("tfr:///acme/{name}/aws?version=1.0.0");
        self.append(dir, "terragrunt.hcl", &unit_of(&source));
        self.append(dir, ".terragrunt-version", "1.0\n");
    }

    fn add_pin_for(&mut self, group: &Group, dir: &str) {
        let range = format!(">= {}", group.anchor);
        let request = self.pick(&[group.anchor, group.line, &range, "~> 1.5", "latest"]);
        self.add_pin(dir, request);
    }

    fn add_pin(&mut self, dir: &str, request: &str) {
        let kind = match request {
            "latest" => Feature::LatestPin,
            "min-required" => Feature::MinRequiredPin,
            _ if request.contains(' ') => Feature::ConstraintPin,
            _ if super::is_exact(request) => Feature::ExactPin,
            _ => Feature::PrefixPin,
        };
        self.note(kind);

        // asdf and mise cannot read a constraint or `min-required`.
        let mut formats = vec![Feature::PinInIacupToml, Feature::PinInVersionFile];
        if !matches!(kind, Feature::ConstraintPin | Feature::MinRequiredPin) {
            formats.extend([Feature::PinInToolVersions, Feature::PinInMise]);
        }
        let format = self.pick(&formats);
        self.note(format);

        let table = format!("[tools]\nterraform = \"{request}\"\n");
        match format {
            Feature::PinInIacupToml => self.append(dir, "iacup.toml", &table),
            Feature::PinInMise => self.append(dir, "mise.toml", &table),
            Feature::PinInVersionFile => self.append(dir, ".terraform-version", request),
            _ => self.append(dir, ".tool-versions", &format!("terraform {request}\n")),
        }
    }

    /// States the version of each root that has no other.
    fn add_workflow(&mut self) {
        for group in [&LEGACY, &LIVE] {
            let line = format!("{}.x", group.line);
            let version = self.pick(&[&line, &line, group.anchor]);
            let mut folders = Vec::new();
            for root in &self.repository.roots {
                if root.version_from == VersionFrom::Workflow && root.dir.starts_with(group.dir) {
                    folders.push(root.dir.as_str());
                }
            }
            if folders.is_empty() {
                continue;
            }
            let text = workflow(&[Job {
                version,
                folders: &folders,
            }]);
            self.append(".github/workflows", &format!("{}.yml", group.dir), &text);
            self.note(Feature::Workflow);
        }
    }

    fn add_policy(&mut self, dir: &str) {
        let mut policy = "[policy]\n".to_owned();
        if self.adds(Feature::MinimumAge, 2) {
            policy += WEEK;
        }
        if self.adds(Feature::Deny, 2) {
            let denied = [self.pick(&DENIALS), self.pick(&DENIALS)];
            policy += &format!("deny = {denied:?}\n");
        }
        if self.adds(Feature::AllowSources, 4) {
            policy += "allow_sources = [\"hashicorp/*\", \"acme/*\", \"github.com/acme/*\"]\n";
        }
        if self.adds(Feature::Allow, 4) {
            policy += "[allow]\nterraform = \"< 1.9.5\"\n";
        }
        self.append(dir, "iacup.toml", &policy);
    }

    fn call_of_local_module(&mut self) -> String {
        let dir = format!("shared/local{}", self.repository.roots.len());
        let mut code = requiring(self.pick(&TERRAFORM_LIMITS));
        if self.one_in(2) {
            code += &self.call_of_remote_module();
        }
        self.append(&dir, "main.tf", &code);
        calling("local", &format!("../../{dir}"))
    }

    fn call_of_remote_module(&mut self) -> String {
        if !self.calls.is_empty() && self.one_in(4) {
            let index = self.random.gen_range(0..self.calls.len());
            return self.calls[index].clone();
        }
        let call = if self.one_in(3) {
            self.call_of_git_module()
        } else {
            self.call_of_registry_module()
        };
        self.calls.push(call.clone());
        call
    }

    fn call_of_git_module(&mut self) -> String {
        let name = self.add_remote_module(Home::Git);
        let reference = if self.adds(Feature::GitBranch, 2) {
            "main"
        } else {
            self.note(Feature::GitTag);
            "v1.0.0"
        };
        calling(&name, &format!("github.com/acme/{name}?ref={reference}"))
    }

    fn call_of_registry_module(&mut self) -> String {
        self.note(Feature::RegistryModule);
        let name = self.add_remote_module(Home::Registry);
        let source = format!("acme/{name}/aws");
        if self.one_in(5) {
            return calling(&name, &source);
        }
        calling_version(&name, &source, self.pick(&MODULE_LIMITS))
    }

    /// Returns the new module's name.
    fn add_remote_module(&mut self, home: Home) -> String {
        let mut inner_call = String::new();
        if self.adds(Feature::NestedModule, 4) {
            inner_call = self.call_of_registry_module();
        }
        let has_provider = self.adds(Feature::ModuleWithProvider, 2);
        let first_code = self.module_code(has_provider) + &inner_call;
        let second_code = self.module_code(has_provider) + &inner_call;

        let name = format!("m{}", self.repository.modules.len());
        self.repository.modules.push(RemoteModule {
            name: name.clone(),
            home,
            first_code,
            second_code,
        });
        name
    }

    fn module_code(&mut self, has_provider: bool) -> String {
        let mut code = String::new();
        if self.adds(Feature::ModuleWithRequiredVersion, 2) {
            code += &requiring(self.pick(&TERRAFORM_LIMITS));
        }
        if has_provider {
            code += &needing_aws(self.pick(&AWS_LIMITS));
        }
        code
    }

    /// The whole first wave is installed, so that every root has a version to run.
    fn add_installed_versions(&mut self) {
        self.add_installed_of("terraform", &TERRAFORM);
        if self.repository.has(Feature::ProviderPin) {
            self.add_installed_of("acme/thing", &THING_RELEASES);
        }
    }

    fn add_installed_of(&mut self, name: &str, releases: &[Release]) {
        for release in releases {
            if release.wave == Wave::First || self.one_in(2) {
                let spec = format!("{name}@{}", release.version);
                self.repository.installed.push(spec);
            }
        }
    }
}
