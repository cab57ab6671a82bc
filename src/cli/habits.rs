//! Points people who type another manager's command to iacup's own, where clap would go by spelling.

use clap::error::{ContextKind, ContextValue, Error};

fn counterparts(command: &str) -> Option<&'static [&'static str]> {
    Some(match command {
        "use" | "switch" | "set" => &["pin", "default"],
        "local" => &["pin"],
        "global" => &["default"],
        "current" | "show" => &["status"],
        "ls" => &["list"],
        "list-remote" | "ls-remote" => &["list TOOL --remote"],
        "update" | "upgrade" => &["lock --upgrade", "self update"],
        "remove" | "rm" => &["uninstall"],
        _ => return None,
    })
}

pub fn explain(mut error: Error) -> Error {
    if let Some(ContextValue::String(command)) = error.get(ContextKind::InvalidSubcommand)
        && let Some(ours) = counterparts(command)
    {
        let ours = ours.iter().map(|command| format!("iacup {command}")).collect();
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(ours));
    }
    error
}
