use std::io::{BufRead, BufReader};

use iacup_testkit::{Run, Sandbox, Spawned};

use crate::bare;

const NAMED: &str = "-subj /CN=localhost -addext subjectAltName=DNS:localhost";

fn openssl(sandbox: &Sandbox, line: &str) {
    Run::of(
        sandbox
            .command("/usr/bin/openssl")
            .args(line.split_whitespace()),
    )
    .ok();
}

/// Writes NAME.key, and NAME.pem as `openssl req -x509` does: self-signed and an authority, unless `more` says otherwise.
fn certify(sandbox: &Sandbox, name: &str, curve: &str, more: &str) {
    let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:{curve} -nodes -keyout {name}.key");
    openssl(sandbox, &format!("req -x509 {key} -out {name}.pem {more}"));
}

fn issue(sandbox: &Sandbox, curve: &str, hash: &str) {
    let issuer = format!("-CA ca.pem -CAkey ca.key -{hash} -addext basicConstraints=CA:FALSE");
    certify(sandbox, "server", curve, &format!("{NAMED} {issuer}"));
}

/// Reads a list of versions from a mirror that presents server.pem.
fn fetch_trusting(sandbox: &Sandbox, trusted: &str) -> Run {
    sandbox.write(
        "_iacup/versions/terraform.json",
        r#"{"versions":["1.5.7"]}"#,
    );
    let line = "s_server -WWW -accept 127.0.0.1:0 -cert server.pem -key server.key";
    let mut server = Spawned::of(sandbox.command("/usr/bin/openssl").args(line.split(' ')));
    let mut lines = BufReader::new(server.child().stdout.as_mut().unwrap())
        .lines()
        .map(Result::unwrap);
    let port = lines
        .find_map(|line| Some(line.strip_prefix("ACCEPT 127.0.0.1:")?.to_owned()))
        .unwrap();
    sandbox.run(&format!(
        "SSL_CERT_FILE={trusted} IACUP_MIRROR=https://localhost:{port} iacup list terraform --remote --refresh"
    ))
}

#[test]
fn an_authority_may_use_p_521_or_sha_512() {
    let sandbox = bare();
    for (authority, hash, server) in [
        ("P-521", "sha512", "P-256"),
        ("P-521", "sha384", "P-521"),
        ("P-521", "sha256", "P-256"),
        ("P-384", "sha512", "P-256"),
        ("P-256", "sha512", "P-384"),
    ] {
        certify(&sandbox, "ca", authority, "-subj /CN=authority");
        issue(&sandbox, server, hash);
        fetch_trusting(&sandbox, "ca.pem").prints("1.5.7");
        certify(&sandbox, "impostor", authority, "-subj /CN=authority");
        fetch_trusting(&sandbox, "impostor.pem")
            .exits(1)
            .says("BadSignature");
    }
}

#[test]
fn a_servers_own_certificate_may_be_the_trusted_one() {
    let sandbox = bare();
    certify(&sandbox, "other", "P-256", NAMED);
    certify(&sandbox, "server", "P-256", NAMED);
    fetch_trusting(&sandbox, "server.pem").prints("1.5.7");
    fetch_trusting(&sandbox, "other.pem")
        .exits(1)
        .says("certificate")
        .says("SSL_CERT_FILE");

    certify(&sandbox, "ca", "P-256", "-subj /CN=authority");
    issue(&sandbox, "P-256", "sha256");
    fetch_trusting(&sandbox, "server.pem").prints("1.5.7");
}

#[test]
fn its_name_and_dates_are_checked_all_the_same() {
    let sandbox = bare();
    for name in [
        "-subj /CN=localhost",
        "-subj /CN=localhost -addext subjectAltName=DNS:other.test",
    ] {
        certify(&sandbox, "server", "P-256", name);
        fetch_trusting(&sandbox, "server.pem")
            .exits(1)
            .says("not valid for name")
            .says("subjectAltName");
    }
    for (year, cause) in [(2001, "expired"), (2201, "not valid yet")] {
        let (certificate, key) = iacup_testkit::self_signed_authority("localhost", year);
        sandbox.write("server.pem", certificate);
        sandbox.write("server.key", key);
        fetch_trusting(&sandbox, "server.pem")
            .exits(1)
            .says(cause)
            .says("clock");
    }
}
