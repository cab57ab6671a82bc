use std::env::consts::EXE_SUFFIX;

use iacup_testkit::archives::{raw_tar_gz, tar_gz, zip, zip_with_link};
use iacup_testkit::executables::{host, program};

use crate::bare;

/// Each archive is published with a good checksum and signature, so only unpacking can refuse it.
#[track_caller]
fn refused(tool: &str, cases: Vec<(Vec<u8>, &str)>) {
    let sandbox = bare();
    let release = sandbox.vendor.publish(tool, "5.1.1");
    for (archive, cause) in cases {
        sandbox.vendor.republish(&release, archive);
        sandbox
            .iacup(&format!("install {tool}@5.1.1"))
            .exits(1)
            .says(cause)
            .says(release.asset())
            .never_mentions("\u{1b}");
        assert!(sandbox.installed().is_empty() && sandbox.staging_is_empty());
        assert!(!sandbox.home.join("escaped").exists() && !sandbox.root.join("escaped").exists());
    }
}

type Pack = fn(&[(&str, &[u8])]) -> Vec<u8>;

fn bad_names(pack: Pack) -> Vec<(Vec<u8>, &'static str)> {
    let outside = [
        "../../../escaped",
        "a/../../../../../escaped",
        "/escaped",
        "..\\..\\escaped",
        "C:escaped",
    ];
    let mut cases: Vec<_> = outside
        .map(|name| (pack(&[(name, b"x")]), "could lead outside"))
        .into();
    cases.extend([
        (pack(&[("a\u{1b}[2J", b"x")]), "not a usable file name"),
        (pack(&[("a", b"x"), ("./A", b"y")]), "twice"),
        (
            pack(&[("a", b"x"), ("a/b", b"y")]),
            "both a file and a folder",
        ),
        (pack(&[("README", b"x")]), "the archive has no"),
        (b"neither kind of archive".to_vec(), "damaged"),
    ]);
    cases
}

#[test]
fn hostile_zips() {
    let names: Vec<String> = (0..10_001).map(|index| index.to_string()).collect();
    let with_declared_size = |size: u32| {
        let mut archive = zip(&[("a", &[0; 5000]), ("b", &[0; 5000])]);
        for start in (0..archive.len())
            .filter(|&at| archive[at..].starts_with(b"PK\x01\x02"))
            .collect::<Vec<_>>()
        {
            archive[start + 24..start + 28].copy_from_slice(&size.to_le_bytes());
        }
        archive
    };
    let mut cases = bad_names(zip);
    cases.extend([
        (zip_with_link("terraform", "/bin/sh"), "is a link"),
        (
            zip(&names
                .iter()
                .map(|name| (name.as_str(), &b""[..]))
                .collect::<Vec<_>>()),
            "10,000 entries",
        ),
        (with_declared_size(3 << 30), "archive"),
        (with_declared_size(10), "damaged"),
    ]);
    refused("terraform", cases);
}

#[test]
fn hostile_tarballs() {
    let mut cases = bad_names(tar_gz);
    cases.extend(b"1236".map(|kind| {
        (
            raw_tar_gz(&[("kustomize", kind, 0, b"")]),
            "is a link or a device",
        )
    }));
    cases.extend([
        (
            raw_tar_gz(&[("kustomize", b'0', 5 << 30, b"")]),
            "more than 4 GiB",
        ),
        (
            raw_tar_gz(&[("././@LongLink", b'L', 3 << 20, &vec![b'a'; 3 << 20])]),
            "far too large",
        ),
        (
            raw_tar_gz(&vec![("folder", b'5', 0, &b""[..]); 10_001]),
            "10,000 entries",
        ),
    ]);
    refused("kustomize", cases);
}

#[test]
fn only_the_zips_directory_says_what_it_holds() {
    let sandbox = bare();
    let (release, name) = (
        sandbox.vendor.publish("terraform", "1.5.7"),
        format!("terraform{EXE_SUFFIX}"),
    );
    let decoy = zip(&[(&name, &program(&host(), "decoy"))]);
    let entries = decoy
        .windows(4)
        .rposition(|window| window == b"PK\x01\x02")
        .unwrap();
    sandbox.vendor.republish(
        &release,
        [
            &decoy[..entries],
            &zip(&[(&name, &program(&host(), "listed"))]),
        ]
        .concat(),
    );
    sandbox.iacup("exec terraform@1.5.7").ok().shows("listed");
}
