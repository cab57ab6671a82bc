//! Different commands at the same time. Each race is provoked by holding one download open.

mod edits;
#[cfg(unix)]
mod interrupts;
mod store;

use std::process::Command;

use iacup_testkit::{Fault, Sandbox, Spawned, wait_until};

const THING: &str = "registry.terraform.io/hashicorp/thing";
const USING_THING: &str = "resource \"thing_it\" \"it\" {}\n";

/// Starts `command`, and returns once it waits for the first file with `part` in its URL. `release` lets it go on.
fn held_at(sandbox: &Sandbox, part: &str, mut command: Command) -> Spawned {
    sandbox.vendor.forget_requests();
    sandbox.vendor.fail(part, Fault::Stall(10), 1);
    let running = Spawned::interruptible(&mut command);
    wait_until("the download begins", || sandbox.vendor.count(part) > 0);
    running
}
