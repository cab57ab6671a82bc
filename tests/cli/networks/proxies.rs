//! Each form of NO_PROXY is tested beside its parser, in `src/net/proxy.rs`.

use iacup_testkit::{Sandbox, Server};

use crate::bare;

const LIST: &str = "iacup list terraform --remote --refresh";

fn published() -> Sandbox {
    let mut sandbox = bare();
    sandbox.vendor.announce("terraform", "1.5.7");
    sandbox.env.remove("NO_PROXY");
    sandbox.set("IACUP_RETRIES", "0");
    sandbox
}

/// Whether the vendor's mirror, by the name `host`, is reached past a proxy that has nothing.
fn is_direct(sandbox: &Sandbox, host: &str, variables: &str) -> bool {
    let (proxy, mirror) = (
        Server::start(),
        sandbox.vendor.mirror_url().replace("127.0.0.1", host),
    );
    let run = sandbox.run(&format!(
        "HTTP_PROXY={} IACUP_MIRROR={mirror} {variables} {LIST}",
        proxy.url()
    ));
    assert_eq!(
        run.output.status.success(),
        proxy.requests().is_empty(),
        "{}",
        run.stderr
    );
    run.output.status.success()
}

#[test]
fn this_machine_is_never_reached_through_a_proxy() {
    let sandbox = published();
    assert!(is_direct(&sandbox, "localhost", "") && is_direct(&sandbox, "127.0.0.1", ""));
}

/// There, 0.0.0.0 leads to the vendor's port on loopback, though it is not a loopback address.
#[cfg(target_os = "linux")]
#[test]
fn no_proxy_may_name_a_port_and_the_upper_case_variable_wins() {
    let sandbox = published();
    let port = sandbox.vendor.address.port();
    for (variables, expected) in [
        (String::new(), false),
        (format!("NO_PROXY=*.corp.test,0.0.0.0:{port}"), true),
        (format!("NO_PROXY=0.0.0.0:{}", port - 1), false),
        ("no_proxy=0.0.0.0/24".to_owned(), true),
        ("NO_PROXY=corp.test no_proxy=*".to_owned(), false),
    ] {
        assert_eq!(
            is_direct(&sandbox, "0.0.0.0", &variables),
            expected,
            "{variables}"
        );
    }
}

#[test]
fn a_proxy_may_be_socks5_which_resolves_names_itself() {
    let sandbox = published();
    let address = sandbox.vendor.address;
    for (proxy, login) in [
        ("socks5://", None),
        ("socks5h://", None),
        ("socks5://me:p%40ss@", Some("me:p@ss")),
        ("", None),
    ] {
        sandbox
            .run(&format!("HTTPS_PROXY={proxy}{address} {LIST}"))
            .prints("1.5.7");
        assert_eq!(
            sandbox
                .vendor
                .requests()
                .pop()
                .unwrap()
                .headers
                .get("socks-login")
                .map(String::as_str),
            login
        );
    }
}

#[test]
fn all_proxy_serves_where_no_other_is_set() {
    let mut sandbox = published();
    sandbox.env.remove("HTTPS_PROXY");
    sandbox
        .run(&format!("ALL_PROXY={} {LIST}", sandbox.vendor.url()))
        .prints("1.5.7");
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
    let sandbox = published();
    let run = sandbox.run(&format!(
        "HTTPS_PROXY=ftp://me:s3cret@{} {LIST}",
        sandbox.vendor.address
    ));
    run.exits(1)
        .says("HTTPS_PROXY: this is not the address")
        .never_mentions("s3cret");
    sandbox
        .run(&format!(
            "HTTP_PROXY=ftp://{} {LIST}",
            sandbox.vendor.address
        ))
        .prints("1.5.7");
}
