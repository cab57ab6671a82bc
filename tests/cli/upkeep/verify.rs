use std::fs;
use std::path::Path;

use iacup_testkit::{Sandbox, archives, executables};

use super::{AWS, path_of};
use crate::with_terraform;

/// Packages are read-only, which stops anyone but root.
fn unlock(path: &Path) {
    let mut permissions = fs::metadata(path).unwrap().permissions();
    #[allow(
        clippy::permissions_set_readonly_false,
        reason = "it is a scratch file"
    )]
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions).unwrap();
}

fn flip_a_byte(path: &Path) {
    unlock(path);
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

fn installed() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_provider(AWS, "3.0.0");
    sandbox
        .iacup("install terraform@1.5.7 hashicorp/aws@3.0.0")
        .ok();
    sandbox
}

#[track_caller]
fn is_found_and_mended(sandbox: &Sandbox, damage: &str) {
    sandbox.vendor.forget_requests();
    sandbox
        .iacup("verify")
        .exits(1)
        .shows(damage)
        .says("found 1 damaged package")
        .says("--repair");
    assert!(sandbox.vendor.requests().is_empty());
    sandbox.iacup("verify --repair").ok().shows("repaired");
    assert_eq!(sandbox.vendor.count(".zip"), 1);
    sandbox
        .iacup("verify")
        .prints("checked 2 packages: all intact");
}

#[test]
fn changed_added_and_missing_files_are_found_and_mended() {
    let sandbox = installed();
    let program = path_of(&sandbox, "terraform@1.5.7");
    flip_a_byte(&program);
    is_found_and_mended(&sandbox, "a file was changed");
    sandbox.run("terraform +1.5.7").prints("terraform 1.5.7");

    for folder in [
        program.parent().unwrap(),
        &path_of(&sandbox, "hashicorp/aws@3.0.0"),
    ] {
        flip_a_byte(&folder.join("LICENSE.txt"));
        is_found_and_mended(&sandbox, "a file was changed");
        unlock(folder);
        sandbox.write(folder.join("deep/extra"), "");
        is_found_and_mended(&sandbox, "deep/extra");
        unlock(folder);
        fs::remove_file(folder.join("LICENSE.txt")).unwrap();
        is_found_and_mended(&sandbox, "removed");
        unlock(folder);
        fs::remove_dir_all(folder.parent().unwrap()).unwrap();
        is_found_and_mended(&sandbox, "its files are gone");
    }
}

#[test]
#[cfg(unix)]
fn a_link_and_a_lost_permission_are_found_and_mended() {
    let sandbox = installed();
    let program = path_of(&sandbox, "terraform@1.5.7");
    fs::set_permissions(
        &program,
        std::os::unix::fs::PermissionsExt::from_mode(0o444),
    )
    .unwrap();
    is_found_and_mended(&sandbox, "permission to run");
    fs::rename(&program, sandbox.path("moved")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("moved"), &program).unwrap();
    is_found_and_mended(&sandbox, "terraform is not a regular file");
}

#[test]
fn without_a_receipt_the_repair_says_that_it_took_todays_bytes() {
    let sandbox = installed();
    let receipt = sandbox.home.join(format!(
        "receipts/tools/terraform/1.5.7/{}.toml",
        executables::host()
    ));
    fs::write(&receipt, "format =").unwrap();
    is_found_and_mended(&sandbox, "its receipt cannot be read");
    fs::remove_file(&receipt).unwrap();
    sandbox
        .iacup("verify --repair")
        .ok()
        .shows("it has no receipt")
        .says("what the source publishes today");
}

#[test]
fn a_receipt_in_a_newer_format_is_refused_and_left_untouched() {
    let sandbox = installed();
    let program = path_of(&sandbox, "terraform@1.5.7");
    flip_a_byte(&program);
    let damaged = fs::read(&program).unwrap();
    let receipt = sandbox.home.join(format!(
        "receipts/tools/terraform/1.5.7/{}.toml",
        executables::host()
    ));
    let newer = "format = 2\nnovelty = true\n";
    fs::write(&receipt, newer).unwrap();
    sandbox.vendor.forget_requests();

    sandbox
        .iacup("verify --repair")
        .exits(1)
        .says("cannot repair terraform 1.5.7")
        .says("format 2 is newer than this iacup understands")
        .says("update iacup; nothing was changed");
    assert_eq!(fs::read_to_string(&receipt).unwrap(), newer);
    assert!(fs::read(&program).unwrap() == damaged);
    assert!(sandbox.vendor.requests().is_empty());

    // No iacup writes format 0, so that receipt is damaged and not newer.
    fs::write(&receipt, "format = 0\n").unwrap();
    is_found_and_mended(&sandbox, "its receipt cannot be read");
}

#[test]
fn a_republished_release_is_not_taken_for_a_repair() {
    let sandbox = installed();
    let (program, host) = (path_of(&sandbox, "terraform@1.5.7"), executables::host());
    let license = path_of(&sandbox, "hashicorp/aws@3.0.0").join("LICENSE.txt");
    [&program, &license]
        .into_iter()
        .for_each(|path| flip_a_byte(path));
    let damaged = [&program, &license].map(|path| fs::read(path).unwrap());
    let other = executables::program(&host, "republished");
    let name = program.file_name().unwrap().to_str().unwrap();
    sandbox.vendor.republish(
        &sandbox.vendor.publish("terraform", "1.5.7"),
        archives::zip(&[(name, &other)]),
    );
    sandbox
        .vendor
        .publish_provider_for(AWS, "3.0.0", &[&host], Some(&other));

    let accept = format!("install --force --platform {host} terraform@1.5.7");
    sandbox
        .iacup("verify --repair")
        .exits(1)
        .says("other bytes")
        .says(&accept)
        .says(&format!("{AWS}@3.0.0"));
    assert!([&program, &license].map(|path| fs::read(path).unwrap()) == damaged);
    sandbox.iacup(&format!("{accept} {AWS}@3.0.0")).ok();
    sandbox.iacup("verify").ok();
}

#[test]
fn a_release_without_checksums_is_mended_by_its_receipts_hash() {
    let sandbox = with_terraform(&[]);
    let release = sandbox.vendor.publish("kustomize", "3.2.3");
    let hash = iacup_testkit::sha256(&sandbox.vendor.get(release.asset()).unwrap());
    sandbox
        .iacup(&format!("install kustomize@3.2.3 --sha256 {hash}"))
        .ok();
    flip_a_byte(&path_of(&sandbox, "kustomize@3.2.3"));
    sandbox
        .iacup("verify --repair --offline")
        .exits(1)
        .says("cannot repair kustomize 3.2.3");
    sandbox
        .run("IACUP_WRITABLE_HOME=upper iacup verify --repair")
        .exits(1)
        .says("read-only home");
    sandbox.iacup("verify --repair").ok();
    sandbox.run("kustomize +3.2.3").prints("kustomize 3.2.3");
}
