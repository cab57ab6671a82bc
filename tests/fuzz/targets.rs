//! What `cargo xtask fuzz` feeds arbitrary bytes to: every parser that is iacup's own. None may panic.

use std::path::Path;

use iacup::Catalog;
use iacup::archive::{self, Packing, Tree, early};
use iacup::trust::Checksums;
use iacup_shims::base::TextFile;
use iacup_shims::base::hcl::{HclFile, ItemFilter};
use iacup_shims::model::{Constraint, Platform, ProviderAddress, ProviderConstraint, Request, Tool, Version};
use iacup_shims::project::{IacupLock, ProjectFile, TerraformLock, mise, tool_versions, version_file};
use iacup_shims::settings::Config;

fn file(name: &str, data: &[u8]) -> Option<TextFile> {
    TextFile::decode(Path::new(name), data.to_vec()).ok()
}

/// Locks are keyed by what these print, so each must read its own output back to the same.
pub fn versions(data: &[u8]) {
    fn prints_stably<T: std::str::FromStr + ToString>(text: &str) -> Option<T> {
        let value = text.parse::<T>().ok()?;
        let printed = value.to_string();
        assert_eq!(printed.parse::<T>().ok().map(|again| again.to_string()), Some(printed));
        Some(value)
    }
    let text = String::from_utf8_lossy(data);
    let (text, other) = text.split_once('\n').unwrap_or((&text, "1.5.7"));
    let version = prints_stably::<Version>(other).unwrap_or(Version::new(1, 0, 0));
    let _ = prints_stably::<Constraint>(text)
        .map(|constraint| (constraint.verdict(&version), constraint.exact(), constraint.edges().count()));
    let _ = prints_stably::<Request>(text).map(|request| (request.admits(&version), request.edges()));
    let _ = prints_stably::<ProviderConstraint>(text).map(|constraint| constraint.admits(&version));
    let _ = (ProviderConstraint::of_request(text), prints_stably::<ProviderAddress>(text), prints_stably::<Tool>(text));
}

pub fn pins(data: &[u8]) {
    let Some(file) = file("pin", data) else { return };
    let _ = (
        version_file::read(&file),
        tool_versions::read(&file, &Tool::TOFU),
        mise::read(&file, &Tool::TERRAFORM, Platform::ALL[0]),
    );
    let _ = ProjectFile::parse(&file, &Config::default());
    // The shim's short cut through a lock must lose nothing about the version that it is asked for.
    for (key, entry) in IacupLock::parse(&file).iter().flat_map(|lock| &lock.entries) {
        assert_eq!(IacupLock::parse_about(&file, Some(&entry.version)).unwrap().entries.get(key), Some(entry));
    }
    let mut config = Config::default();
    let _ = config.add_file(file).and_then(|()| Catalog::load(&config));
}

pub fn hcl(data: &[u8]) {
    for source in ["main.tf", "main.tf.json"].into_iter().filter_map(|name| file(name, data)).map(HclFile::new) {
        let _ = source.items(ItemFilter {
            paths: &["terraform", "module"],
            matters: &|text| iacup_shims::base::hcl::sets(text, "required_version"),
        });
    }
    if let Some(lock) = file("lock.hcl", data).and_then(|file| TerraformLock::parse(file).ok()) {
        let again = file("lock.hcl", &lock.render()).and_then(|file| TerraformLock::parse(file).ok());
        assert_eq!(again.map(|again| again.entries), Some(lock.entries));
    }
}

pub fn replies(data: &[u8]) {
    static CATALOG: std::sync::OnceLock<Catalog> = std::sync::OnceLock::new();
    let catalog = CATALOG.get_or_init(|| Catalog::load(&Config::default()).unwrap());
    let _ = iacup::parse_version_list(data, catalog.get(&Tool::KUSTOMIZE).unwrap());
    let _ = (Checksums::parse(data, "list"), iacup::netrc::machines(&String::from_utf8_lossy(data)));
}

/// Nothing may appear beside the tree but the numbered files of early inflating.
pub fn archives(data: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    let (staging, download) = (scratch.path().join("staging"), scratch.path().join("download"));
    std::fs::create_dir(&staging).and_then(|()| std::fs::write(&download, data)).unwrap();
    let (sender, chunks) = std::sync::mpsc::channel();
    data.chunks(97).for_each(|chunk| sender.send(chunk.to_vec()).unwrap());
    drop(sender);
    let packing = if data.starts_with(b"\x1f\x8b") { Packing::TarGz } else { Packing::Zip };
    let _ = archive::unpack(
        packing,
        &download,
        &mut Tree::create(staging.join("tree")).unwrap(),
        early::inflate(chunks, &staging),
    );
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 2);
    assert!(
        std::fs::read_dir(staging)
            .unwrap()
            .flatten()
            .all(|entry| entry.file_name() == "tree" || entry.file_name().to_string_lossy().starts_with("early-"))
    );
}
