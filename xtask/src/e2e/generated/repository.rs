//! A small random repository: roots, local modules, terragrunt units, overrides and tests, on both engines.

use std::collections::BTreeMap;
use std::fmt;

use iacup_testkit::Sandbox;
use rand::prelude::{Rng, SeedableRng, StdRng};

use crate::e2e::TERRAGRUNT;
use crate::e2e::oracle::{Engine, NAMES, calling, generating, needing, sourcing};
use crate::e2e::providers::{ENGINES, LOCK};

/// 1.1.0 satisfies them all, so any of them go together.
const CONSTRAINTS: [&str; 8] = [
    ">= 1",
    "~> 1.1",
    "< 2",
    "!= 1.2.0",
    "1.1.0",
    "~> 1.1.0",
    "<= 1.2, > 1.0.0",
    ">= 0",
];

pub struct Root {
    pub dir: String,
    pub engine: Engine,
    pub is_unit: bool,
}

pub struct Repository {
    pub roots: Vec<Root>,
    files: BTreeMap<String, String>,
    random: StdRng,
}

impl Repository {
    pub fn generate(seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let mut it = Self {
            roots: Vec::new(),
            files: BTreeMap::new(),
            random,
        };
        let engine = it.pick(&ENGINES);
        let pins = format!(
            "{} = \"{}\"\nterragrunt = \"{TERRAGRUNT}\"",
            engine.0, engine.1
        );
        it.add(
            "iacup.toml",
            format!("exclude = [\"modules/**\"]\n[tools]\n{pins}\n"),
        );
        it.add(".gitignore", ".terraform/\n.terragrunt-cache/\n".to_owned());
        let shared = if it.chance(2) {
            generating("shared", &it.needing())
        } else {
            String::new()
        };
        it.add(
            "root.hcl",
            format!("locals {{\n  modules = \"${{get_repo_root()}}/modules\"\n}}\n{shared}"),
        );
        let modules = 1 + it.below(3);
        for index in 0..modules {
            it.add_module(
                &format!("modules/m{index}"),
                (index + 1..modules)
                    .map(|other| format!("../m{other}"))
                    .collect(),
            );
        }
        for index in 0..1 + it.below(2) {
            let mut root = Root {
                dir: format!("live/r{index}"),
                engine,
                is_unit: it.chance(2),
            };
            if it.chance(4) {
                root.engine = it.pick(&ENGINES);
                let name = if root.engine.0 == "tofu" {
                    "opentofu"
                } else {
                    "terraform"
                };
                it.add(
                    &format!("{}/.{name}-version", root.dir),
                    root.engine.1.to_owned(),
                );
            }
            if root.is_unit {
                it.add_unit(&root, modules)
            } else {
                it.add_root(&root, modules)
            }
            it.roots.push(root);
        }
        it
    }

    fn below(&mut self, count: usize) -> usize {
        self.random.gen_range(0..count)
    }

    fn chance(&mut self, one_in: usize) -> bool {
        self.below(one_in) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn needing(&mut self) -> String {
        needing(self.pick(&NAMES), self.pick(&CONSTRAINTS))
    }

    fn add(&mut self, path: &str, text: String) {
        self.files.insert(path.to_owned(), text);
    }

    /// A module may have one `required_providers`, so where a unit generates one, the others go in override files.
    fn add_module(&mut self, dir: &str, callable: Vec<String>) {
        let mut main = String::new();
        for (index, source) in callable.iter().enumerate() {
            main.extend(
                self.chance(2)
                    .then(|| calling(&format!("call{index}"), source)),
            );
        }
        main += &match (self.below(5), self.pick(&NAMES)) {
            (0, name) => format!(
                "resource \"{name}_thing\" \"it\" {{\n  tags = {{\n    a = 1\n    a = 2\n  }}\n}}\n"
            ),
            (1, name) => format!("data \"other_thing\" \"it\" {{\n  provider = {name}\n}}\n"),
            _ => String::new(),
        };
        self.add(&format!("{dir}/main.tf"), main);
        let (name, constraint) = (self.pick(&NAMES), self.pick(&CONSTRAINTS));
        let json = format!(
            r#"{{"terraform": {{"required_providers": {{"{name}": {{"version": "{constraint}"}}}}}}}}"#
        );
        match self.below(5) {
            0 => {}
            1 => self.add(&format!("{dir}/versions_override.tf.json"), json),
            _ => self.add(
                &format!("{dir}/versions_override.tf"),
                needing(name, constraint),
            ),
        }
        for file in ["z_override.tf", "versions_override.tofu"] {
            if self.chance(5) {
                let text = self.needing();
                self.add(&format!("{dir}/{file}"), text);
            }
        }
    }

    fn add_root(&mut self, root: &Root, modules: usize) {
        let dir = &root.dir;
        self.add_module(
            dir,
            (0..modules)
                .map(|index| format!("../../modules/m{index}"))
                .collect(),
        );
        let text = self.needing();
        self.add(&format!("{dir}/versions.tf"), text);
        if root.engine.1 != "1.5.7" && self.chance(3) {
            self.add_module(&format!("{dir}/tests/setup"), Vec::new());
            let run = "run \"setup\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n";
            self.add(&format!("{dir}/tests/main.tftest.hcl"), run.to_owned());
        }
    }

    fn add_unit(&mut self, root: &Root, modules: usize) {
        let (dir, index) = (&root.dir, self.below(modules));
        let kind = self.below(4);
        // Only a deep merge lets a unit replace an included `generate` block.
        let merge = if kind == 0 { "deep" } else { "shallow" };
        let settings = format!("expose = true\n  merge_strategy = \"{merge}\"");
        let mut text = format!(
            "include \"root\" {{\n  path = find_in_parent_folders(\"root.hcl\")\n  {settings}\n}}\n"
        );
        text += &match self.below(4) {
            0 => sourcing(&format!("\"../../modules//m{index}\"")),
            1 => sourcing(&format!("\"${{include.root.locals.modules}}//m{index}\"")),
            2 => sourcing(&format!(
                "get_env(\"UNSET\", \"\") == \"\" ? \"../../modules//m{index}\" : \"../../modules//m0\""
            )),
            _ => {
                self.add_module(dir, Vec::new());
                String::new()
            }
        };
        match kind {
            0 => text += &generating("shared", &self.needing()),
            1 => {
                text += &generating(
                    "own",
                    &format!(
                        "provider \"{}\" {{\n  region = \"${{uuid()}}\"\n}}\n",
                        self.pick(&NAMES)
                    ),
                )
            }
            2 => {
                let own = self.needing();
                self.add(&format!("{dir}/own_override.tf"), own);
            }
            _ => {}
        }
        self.add(&format!("{dir}/terragrunt.hcl"), text);
    }

    pub fn write(&self, sandbox: &Sandbox) {
        self.files
            .iter()
            .for_each(|(path, text)| drop(sandbox.write(path, text)));
    }

    /// One of the things that people and update bots do between two runs of `lock`, or nothing.
    pub fn edit(&mut self, sandbox: &Sandbox) {
        let overrides: Vec<String> = self
            .files
            .keys()
            .filter(|path| path.ends_with("override.tf"))
            .cloned()
            .collect();
        let root = self.below(self.roots.len());
        let lock = sandbox.path(&self.roots[root].dir).join(LOCK);
        match (
            self.below(7),
            overrides.get(self.below(overrides.len() + 1)),
            std::fs::read_to_string(&lock),
        ) {
            (0, Some(path), _) => drop(sandbox.write(path, "")),
            (1 | 2, Some(path), _) => drop(sandbox.write(path, self.needing())),
            (3, _, Ok(text)) => drop(sandbox.write(
                lock,
                text.replace(">= 1.0.0", ">= 1").replace("< 2.0.0", "< 2"),
            )),
            (4, _, Ok(_)) => drop(sandbox.write(lock, "")),
            (5, _, Ok(_)) => std::fs::remove_file(lock).unwrap(),
            _ => {}
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files
            .iter()
            .try_for_each(|(path, text)| writeln!(f, "--- {path}\n{text}"))
    }
}
