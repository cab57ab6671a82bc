use std::time::{SystemTime, UNIX_EPOCH};

use iacup_testkit::Fault;

use crate::bare;

fn used_up(status: u16, header: &str) -> Fault {
    Fault::Status(
        status,
        vec!["X-RateLimit-Remaining: 0".to_owned(), header.to_owned()],
    )
}

fn reset_in(seconds: u64) -> String {
    format!(
        "X-RateLimit-Reset: {}",
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs()
            + seconds
    )
}

#[test]
fn a_limit_that_is_soon_over_is_waited_for() {
    let sandbox = bare();
    sandbox.vendor.announce("terraform", "1.5.7");
    for (fault, pause) in [
        (used_up(429, "Retry-After: 1"), "in 1.0 s"),
        (used_up(429, "X-RateLimit-Reset: 0.6"), "in 0.6 s"),
        (used_up(403, &reset_in(0)), "in 0."),
        (used_up(429, "X-RateLimit-Limit: 30"), "in 0."),
    ] {
        sandbox.vendor.fail("index.json", fault, 1);
        sandbox
            .iacup("list terraform --remote --refresh")
            .ok()
            .shows("1.5.7")
            .says(&format!("trying again {pause}"));
    }
}

#[test]
fn only_githubs_api_calls_for_its_token() {
    let sandbox = bare();
    sandbox
        .vendor
        .fail_always("SHA256SUMS", used_up(429, &reset_in(3000)));
    sandbox
        .vendor
        .fail_always("api.github.com", used_up(403, &reset_in(3000)));
    for tool in ["terraform@1.5.7", "terragrunt@1.0.6"] {
        sandbox
            .iacup(&format!("install {tool}"))
            .exits(1)
            .says("more minutes")
            .never_mentions("GITHUB_TOKEN");
    }
    assert_eq!(sandbox.vendor.count("SHA256SUMS"), 2);
    sandbox
        .iacup("list kustomize --remote")
        .exits(1)
        .says("set GITHUB_TOKEN");
    sandbox
        .run("GITHUB_TOKEN=t iacup list kustomize --remote")
        .exits(1)
        .says("used up")
        .never_mentions("GITHUB_TOKEN");
}
