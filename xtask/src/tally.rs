//! Runs named checks, and reports as a test runner does.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Tally {
    filter: Option<String>,
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Tally {
    pub fn only(filter: Option<String>) -> Self {
        Self {
            filter,
            ..Self::default()
        }
    }

    fn is_filtered_out(&self, name: &str) -> bool {
        self.filter
            .as_ref()
            .is_some_and(|filter| !name.contains(filter))
    }

    /// A check fails by returning an error or by panicking, as the test kit's assertions do.
    pub fn check(&mut self, name: &str, check: impl FnOnce() -> Result<()>) {
        if self.is_filtered_out(name) {
            return;
        }
        let began = Instant::now();
        match catch_unwind(AssertUnwindSafe(check)) {
            Ok(Ok(())) => {
                self.passed += 1;
                println!("ok      {name} ({} s)", began.elapsed().as_secs());
            }
            failure => {
                self.failed += 1;
                let cause = failure
                    .ok()
                    .and_then(Result::err)
                    .map(|error| format!(": {error:#}"));
                println!("FAILED  {name}{}", cause.unwrap_or_default());
            }
        }
    }

    pub fn skip(&mut self, name: &str, reason: &str) {
        if self.is_filtered_out(name) {
            return;
        }
        self.skipped += 1;
        println!("SKIPPED {name}: {reason}");
    }

    pub fn finish(self, task: &str) -> Result<()> {
        println!(
            "{task}: {} passed, {} failed, {} skipped",
            self.passed, self.failed, self.skipped
        );
        ensure!(self.failed == 0 && self.passed > 0, "{task} did not pass");
        Ok(())
    }
}
