//! Puts the stored files in a sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use iacup_testkit::{Sandbox, sha256};

use crate::bare;

/// Stands for the sandbox's folder in the stored records of projects.
pub const ROOT: &str = "/sandbox";
/// Where the stored `config.toml` looks for the mirror.
pub const MIRROR: &str = "mirror.example.com/iacup";

pub fn stored(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli/released/format-1")
        .join(relative)
}

/// Copies what is in `from` into `to`. A child process does it, for the reason given at `Sandbox::write_program`.
pub fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .args([&from.join("."), to])
            .status()
            .unwrap()
            .success()
    );
}

/// Every file below `top`, by its relative path.
pub fn files(top: &Path) -> BTreeMap<String, Vec<u8>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(
                    path.strip_prefix(top).unwrap().display().to_string(),
                    fs::read(&path).unwrap(),
                );
            }
        }
    }
    files
}

#[track_caller]
pub fn assert_same_files(expected: &Path, found: &Path) {
    let (expected, found) = (files(expected), files(found));
    let differing: Vec<_> = expected
        .keys()
        .chain(found.keys())
        .filter(|name| expected.get(*name) != found.get(*name))
        .collect();
    assert!(
        differing.is_empty(),
        "these differ from the stored files: {differing:?}"
    );
}

/// Rewrites a home's records of projects for another folder and disk. A record is the device, a NUL and the rest, and
/// is named by a hash of the rest.
pub fn move_records(home: &Path, from: &str, to: &str, device: u64) {
    let folder = home.join("projects");
    for (name, record) in files(&folder) {
        let rest = String::from_utf8(record)
            .unwrap()
            .split_once('\0')
            .unwrap()
            .1
            .to_owned();
        assert_eq!(name, sha256(rest.as_bytes())[..32]);
        let rest = rest.replace(from, to);
        fs::remove_file(folder.join(name)).unwrap();
        fs::write(
            folder.join(&sha256(rest.as_bytes())[..32]),
            format!("{device}\0{rest}"),
        )
        .unwrap();
    }
}

/// Serves a mirror's folder as `https://mirror.example.com/iacup`.
pub fn serve_mirror(sandbox: &Sandbox, folder: &Path) {
    files(folder)
        .into_iter()
        .for_each(|(name, contents)| sandbox.vendor.put(&format!("{MIRROR}/{name}"), contents));
}

/// The stored project, and an empty home that trusts the key that signed the stored releases.
pub fn with_project() -> Sandbox {
    let sandbox = bare();
    copy(&stored("project"), &sandbox.project);
    sandbox.write(".git/HEAD", "");
    fs::copy(stored("home/vendor.asc"), sandbox.home.join("stored.asc")).unwrap();
    let config = sandbox.home.join("config.toml");
    sandbox.write(
        &config,
        sandbox
            .read(&config)
            .replace("[\"vendor.asc\"]", "[\"vendor.asc\", \"stored.asc\"]"),
    );
    sandbox
}

/// The stored project and the stored home, with this build's programs in its `bin/`.
pub fn with_home() -> Sandbox {
    let mut sandbox = with_project();
    copy(&stored("home"), &sandbox.home);
    move_records(
        &sandbox.home,
        ROOT,
        sandbox.root.to_str().unwrap(),
        sandbox.root.metadata().unwrap().dev(),
    );
    sandbox.set("ARTIFACTS_PASSWORD", "from-variable");
    sandbox.set("ARTIFACTS_TOKEN", "from-variable");
    sandbox.set_up()
}

/// Makes the vendor publish the releases that the stored mirror holds, byte for byte.
pub fn publish_stored_releases(sandbox: &Sandbox) {
    for (name, contents) in files(&stored("mirror")) {
        match name
            .strip_prefix("_iacup/versions/")
            .and_then(|name| name.strip_suffix(".json"))
        {
            Some("packer" | "deployer") => {}
            Some(tool) => {
                let list: serde_json::Value = serde_json::from_slice(&contents).unwrap();
                let versions = list["versions"].as_array().unwrap();
                versions
                    .iter()
                    .for_each(|version| sandbox.vendor.announce(tool, version.as_str().unwrap()));
            }
            None => sandbox.vendor.put(&name, contents),
        }
    }
}

pub fn mirror_key() -> String {
    fs::read_to_string(stored("minisign.pub"))
        .unwrap()
        .lines()
        .last()
        .unwrap()
        .to_owned()
}
