//! Points people who type another manager's command to iacup's own, where clap would go by
//! spelling.

use clap::error::{ContextKind, ContextValue, Error};

/// Replaces clap's suggestion for an unknown command, if iacup has a counterpart of it. `group` is
/// the command that the unknown one came after, such as `self`.
pub fn explain(mut error: Error, group: Option<&str>) -> Error {
    let Some(ContextValue::String(unknown)) = error.get(ContextKind::InvalidSubcommand) else {
        return error;
    };
    let counterparts = match group {
        None => counterparts(unknown),
        Some("self") => counterparts_under_self(unknown),
        Some(_) => &[],
    };
    if counterparts.is_empty() {
        return error;
    }

    let commands = counterparts.iter().map(|words| format!("iacup {words}"));
    let suggestion = ContextValue::Strings(commands.collect());
    error.insert(ContextKind::SuggestedSubcommand, suggestion);
    error
}

fn counterparts(command: &str) -> &'static [&'static str] {
    match command {
        "use" | "switch" | "set" => &["pin", "default"],
        "local" => &["pin"],
        "global" => &["default"],
        "current" | "show" => &["status"],
        "ls" => &["list"],
        "list-remote" | "ls-remote" => &["list TOOL --remote"],
        "update" => &["upgrade", "self update"],
        "unset" | "unuse" => &["unpin"],
        "remove" | "rm" => &["uninstall"],
        _ => &[],
    }
}

fn counterparts_under_self(command: &str) -> &'static [&'static str] {
    match command {
        "upgrade" => &["self update"],
        "remove" | "rm" => &["self uninstall"],
        _ => &[],
    }
}
