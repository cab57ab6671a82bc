//! Twenty providers from one host. `cargo xtask bench requests` counts the requests in series.

use std::time::Duration;

use iacup_testkit::executables::{foreign, host};
use iacup_testkit::{Fault, Sandbox, wait_until};

use crate::with_terraform;

fn root() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox.write(
        "main.tf",
        sandbox
            .vendor
            .publish_many_providers(20, &[&host(), &foreign()]),
    );
    sandbox
}

#[test]
fn each_step_of_init_and_lock_is_taken_for_many_providers_at_once() {
    let first = root();
    let lock = format!("iacup lock --platform {},{}", host(), foreign());
    for (line, held, open) in [
        ("terraform init", "/files/team/terraform-provider-p", 16),
        (&lock, "/versions", 16),
        (&lock, "/download/", 16),
        (&lock, "p0_1.0.0_SHA256SUMS", 2),
        (&lock, ".zip", 16),
    ] {
        let sandbox = first.teammate().set_up();
        sandbox.vendor.forget_requests();
        sandbox.vendor.fail_always(held, Fault::Stall(0));
        let running = sandbox.spawn(
            "",
            &format!("IACUP_PROVIDER_STORE=1 IACUP_TIMEOUT=600 {line}"),
        );
        wait_until(&format!("{open} requests for {held} are open"), || {
            sandbox.vendor.count(held) >= open
        });
        running.kill();
        sandbox.vendor.release();
    }
}

#[test]
fn a_host_gets_at_most_sixteen_requests_and_fewer_once_it_answers_429() {
    let sandbox = root();
    sandbox.vendor.fail_always(
        "registry.corp.example",
        Fault::MostOpen(16, Duration::from_millis(50)),
    );
    sandbox.run("IACUP_RETRIES=0 iacup lock").ok();

    sandbox.vendor.release();
    sandbox.vendor.fail_always(
        "registry.corp.example",
        Fault::MostOpen(1, Duration::from_millis(5)),
    );
    sandbox
        .teammate()
        .run("IACUP_RETRIES=1 iacup lock --check")
        .ok();
}

#[test]
fn a_host_that_stalls_gets_one_round_of_retries_and_is_one_error() {
    let first = root();
    for held in ["/versions", "/files/"] {
        let sandbox = first.teammate();
        sandbox.vendor.release();
        sandbox.vendor.forget_requests();
        sandbox.vendor.fail_always(held, Fault::Stall(0));
        let specs =
            String::from_iter((0..20).map(|index| format!(" registry.corp.example/team/p{index}")));
        let run = sandbox
            .run(&format!(
                "IACUP_TIMEOUT=1 IACUP_RETRIES=1 iacup install{specs}"
            ))
            .exits(1);
        assert_eq!(run.stderr.matches("error:").count(), 1, "{}", run.stderr);
        run.says("stalled").says("IACUP_TIMEOUT");
        // Two attempts, with at most 16 requests open.
        assert!(sandbox.vendor.count(held) <= 32);
    }
}

#[test]
fn one_file_that_stalls_does_not_stop_the_rest() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.put(
        "releases.hashicorp.com/terraform/",
        r#"<html><a href="1.5.7/">x</a></html>"#,
    );
    sandbox.vendor.fail_always("index.json", Fault::Stall(0));
    sandbox
        .run("IACUP_TIMEOUT=2 IACUP_RETRIES=0 iacup list terraform --remote")
        .ok()
        .shows("1.5.7");
}
