//! Remote modules of every kind, and a repository that uses them. Each outputs a word that says which content ran.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use iacup_testkit::{Repository, Sandbox, archives};

use crate::e2e::oracle::{calling, sourcing};

/// A module that outputs `word`, after `more`.
fn saying(word: &str, more: &str) -> String {
    format!("{more}output \"said\" {{\n  value = \"{word}\"\n}}\n")
}

fn calling_version(name: &str, source: &str, version: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n  version = \"{version}\"\n}}\n")
}

/// The published modules of one owner, whose name keeps scenarios apart.
pub struct Modules {
    pub owner: String,
    label: Repository,
    net: Repository,
    apps: Repository,
}

impl Modules {
    pub fn publish(sandbox: &Sandbox, owner: &str) -> Self {
        let vendor = &sandbox.vendor;
        let [label, net, apps, inner] = ["label", "net", "apps", "inner"]
            .map(|name| vendor.repository(&format!("github.com/{owner}/{name}")));
        // What a checkout and an archive of Git's would differ in.
        net.add_submodule(
            "vendor/inner",
            "../inner.git",
            &inner.commit(&[("word.txt", "inner")]),
        );
        symlink("vendor/inner/word.txt", net.dir.join("word.txt")).unwrap();
        fs::write(net.dir.join("run.sh"), "#!/bin/sh\n").unwrap();
        fs::set_permissions(net.dir.join("run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
        net.commit(&[
            (".gitattributes", "*.bat eol=crlf\nrun.sh export-ignore\n"),
            ("a.bat", "a\n"),
            ("old.auto.tfvars", ""),
        ]);
        let zip = saying("zip", "");
        vendor.put(
            &format!("files.example.test/{owner}.zip"),
            archives::zip(&[("top/main.tf", zip.as_bytes())]),
        );
        let modules = Self {
            owner: owner.to_owned(),
            label,
            net,
            apps,
        };
        modules.release(sandbox, "1.0.0", "old");
        modules
    }

    /// Publishes a version of the registry's module, and moves the tag `v1` of the others.
    pub fn release(&self, sandbox: &Sandbox, version: &str, word: &str) {
        let owner = &self.owner;
        let needs = "resource \"null_resource\" \"it\" {}\n";
        self.label.release(
            &format!("v{version}"),
            &[("main.tf", &saying(&format!("label-{word}"), needs))],
        );
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let location = format!("git::https://github.com/{owner}/label?ref=v{version}");
            sandbox.vendor.publish_module(
                &format!("{host}/{owner}/label/null"),
                version,
                &location,
            );
        }
        let writes = "resource \"terraform_data\" \"it\" {\n  provisioner \"local-exec\" {\n    \
            command = \"echo written | tee ${path.module}/new.txt ${path.module}/notes.txt\"\n  }\n}\n";
        let vpc = saying(
            &format!(
                "net-{word}+${{module.below.said}}+${{file(\"${{path.module}}/../word.txt\")}}"
            ),
            &(calling("below", "../below") + writes),
        );
        let below = saying(
            "${module.label.said}",
            &calling_version("label", &format!("{owner}/label/null"), "~> 1.0"),
        );
        self.net.release(
            "v1",
            &[
                ("vpc/main.tf", &vpc),
                ("vpc/notes.txt", ""),
                ("below/main.tf", &below),
            ],
        );
        let base = format!(
            "resources:\n- git::https://github.com/{owner}/apps.git//inner?ref=v1\nbuildMetadata: [originAnnotations]\n"
        );
        let inner = format!("configMapGenerator:\n- name: apps-{word}\n");
        self.apps.release(
            "v1",
            &[
                ("base/kustomization.yaml", &base),
                ("inner/kustomization.yaml", &inner),
            ],
        );
    }

    pub fn remove_file_from_net(&self, name: &str) {
        self.net.git(&format!("rm {name}"));
        self.net.release("v1", &[]);
    }

    /// A root, two units of which one depends on the other, and a kustomization.
    pub fn write_project(&self, sandbox: &Sandbox) {
        let owner = &self.owner;
        sandbox.write(".git/HEAD", "");
        sandbox.write(
            "local/main.tf",
            saying(
                "${module.zip.said}",
                &calling(
                    "zip",
                    &format!("https://files.example.test/{owner}.zip//top"),
                ),
            ),
        );
        let calls = calling("net", &format!("github.com/{owner}/net//vpc?ref=v1"))
            + &calling("local", "../local");
        sandbox.write(
            "root/main.tf",
            saying("${module.net.said} ${module.local.said}", &calls),
        );
        let setup = format!(
            "run \"setup\" {{\n  command = plan\n  module {{\n    source = \"{owner}/label/null\"\n  }}\n}}\n"
        );
        sandbox.write("root/tests/it.tftest.hcl", setup);
        sandbox.write(
            "live/label/terragrunt.hcl",
            sourcing(&format!("\"tfr:///{owner}/label/null?version=1.0.0\"")),
        );
        let dependency = "dependency \"label\" {\n  config_path = \"../label\"\n}\ninputs = { label = dependency.label.outputs.said }\n";
        sandbox.write(
            "live/net/terragrunt.hcl",
            sourcing(&format!("\"https://github.com/{owner}/net//vpc?ref=v1\"")) + dependency,
        );
        sandbox.write(
            "live/net/own.tf",
            "variable \"label\" {}\noutput \"label\" {\n  value = var.label\n}\n",
        );
        sandbox.write(
            "k8s/kustomization.yaml",
            format!("resources:\n- https://github.com/{owner}/apps//base?ref=v1\nbuildMetadata: [originAnnotations]\n"),
        );
    }
}
