//! The end of every history: a healthy `init` and `apply` must run the lock's code. Without that,
//! an iacup that refused everything would pass.

use super::advice;
use super::project::FOLDERS;
use super::referee::{Circumstance, Referee};
use super::steps::{Action, Invocation};
use super::violation::{Kind, Verdict};

/// A history may leave several obstacles, and a message need name only the first.
const MOST_OBSTACLES: usize = 3;

/// Each message's advice is followed once, and must get past what it was about.
pub fn close(referee: &mut Referee) -> Verdict {
    let mut followed = Vec::new();
    while let Some(message) = obstacle(referee)? {
        if message.is_empty() {
            return Err(Kind::DeadEnd.because("it failed, and iacup gave no advice"));
        }
        if followed.contains(&message) || followed.len() == MOST_OBSTACLES {
            return Err(Kind::DeadEnd.because("following iacup's advice did not help"));
        }
        follow(referee, &message)?;
        followed.push(message);
    }
    Ok(())
}

/// What iacup said in the first run that failed or ran other code than the lock's.
fn obstacle(referee: &mut Referee) -> Verdict<Option<String>> {
    let mut actions = vec![Action::Init, Action::Apply];
    if referee.project.tools.has_kustomizations() {
        actions = vec![Action::Build];
    }

    for action in actions {
        let invocation = Invocation::plain(0, action);
        let outcome = referee.run(&[invocation], Circumstance::None)?.remove(0);
        if !outcome.succeeded() {
            return Ok(Some(outcome.iacup_said()));
        }
        // If other code ran in silence, the referee has failed the history for that.
        let has_warned = invocation.runs_code() && !outcome.iacup_said().is_empty();
        if has_warned && !referee.differences(0, &outcome)?.is_empty() {
            return Ok(Some(outcome.iacup_said()));
        }
    }
    Ok(None)
}

fn follow(referee: &mut Referee, message: &str) -> Verdict {
    let top = referee.shimmed.top().to_owned();
    for path in advice::remove_what_is_named(message, &top.join(FOLDERS[0]), &top) {
        referee.note(&format!("as advised, remove {}", path.display()));
    }

    for line in advice::commands(message) {
        let mut command = referee.shimmed.sandbox.line(FOLDERS[0], line);
        referee.shimmed.add_hook_variables(&mut command, FOLDERS[0]);
        referee.note("as advised:");
        referee.run_line(command)?;
        referee.compare_hooks(0, false);
    }
    Ok(())
}
