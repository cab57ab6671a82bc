//! Points people who type another manager's command to iacup's own, where clap would go by spelling.

use clap::error::{ContextKind, ContextValue, Error};

/// `group` is the command that the unknown one came after, such as `self`.
fn counterparts(group: Option<&str>, command: &str) -> Option<&'static [&'static str]> {
    Some(match (group, command) {
        (None, "use" | "switch" | "set") => &["pin", "default"],
        (None, "local") => &["pin"],
        (None, "global") => &["default"],
        (None, "current" | "show") => &["status"],
        (None, "ls") => &["list"],
        (None, "list-remote" | "ls-remote") => &["list TOOL --remote"],
        (None, "update") => &["upgrade", "self update"],
        (None, "unset" | "unuse") => &["unpin"],
        (None, "remove" | "rm") => &["uninstall"],
        (Some("self"), "upgrade") => &["self update"],
        (Some("self"), "remove" | "rm") => &["self uninstall"],
        _ => return None,
    })
}

pub fn explain(mut error: Error, group: Option<&str>) -> Error {
    if let Some(ContextValue::String(command)) = error.get(ContextKind::InvalidSubcommand)
        && let Some(ours) = counterparts(group, command)
    {
        let ours = ours
            .iter()
            .map(|command| format!("iacup {command}"))
            .collect();
        error.insert(
            ContextKind::SuggestedSubcommand,
            ContextValue::Strings(ours),
        );
    }
    error
}
