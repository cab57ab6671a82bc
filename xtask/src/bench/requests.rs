//! How long 20 providers wait for a distant host, and for one that stalls. These are counts, so any build will do.

use std::time::{Duration, Instant};

use anyhow::Result;
use iacup_testkit::executables::{foreign, host};
use iacup_testkit::{Binaries, Fault, Sandbox};

const PROVIDERS: usize = 20;
/// Long enough for the time on the CPU not to count.
const DELAY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);

/// An empty home, and a root that pins Terraform and has no lock.
fn cold_root(binaries: &Binaries) -> Sandbox {
    let sandbox = Sandbox::new(binaries).set_up();
    sandbox.vendor.publish("terraform", "1.5.7");
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox.write(
        "main.tf",
        sandbox
            .vendor
            .publish_many_providers(PROVIDERS, &[&host(), &foreign()]),
    );
    sandbox
}

/// Of the requests with `part` in their target, which each `lasted` so long: the most of which no two overlap.
fn in_series(sandbox: &Sandbox, part: &str, lasted: Duration) -> usize {
    let mut requests = sandbox.vendor.requests();
    requests.retain(|request| request.target.contains(part));
    requests.dedup_by(|later, earlier| later.received < earlier.received + lasted);
    requests.len()
}

pub fn run(binaries: &Binaries) -> Result<()> {
    let lock = format!("iacup lock --platform {},{}", host(), foreign());
    println!("\n{PROVIDERS} providers from one host, with an empty home and no lock");
    for (name, line) in [
        ("init", "IACUP_PROVIDER_STORE=true terraform init"),
        ("lock for two platforms", &lock),
    ] {
        let sandbox = cold_root(binaries);
        sandbox.vendor.fail_always("", Fault::Delay(DELAY));
        sandbox.run(line).ok();
        println!(
            "  {name:<38} {} requests, {} in series",
            sandbox.vendor.count(""),
            in_series(&sandbox, "", DELAY)
        );
    }
    for (name, held) in [
        ("lock, when lists of versions stall", "/versions"),
        ("lock, when archives stall", ".zip"),
    ] {
        let (sandbox, seconds) = (cold_root(binaries), TIMEOUT.as_secs());
        sandbox.vendor.fail_always(held, Fault::Stall(0));
        let began = Instant::now();
        let run = sandbox
            .run(&format!("IACUP_TIMEOUT={seconds} iacup lock"))
            .exits(1);
        println!(
            "  {name:<38} {} timeouts, {} in series; {:.1} s with a timeout of {seconds} s; errors: {}",
            sandbox.vendor.count(held),
            in_series(&sandbox, held, TIMEOUT),
            began.elapsed().as_secs_f64(),
            run.stderr.matches("error:").count()
        );
    }
    Ok(())
}
