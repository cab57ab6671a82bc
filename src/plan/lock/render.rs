//! The text of `iacup.lock`. Every entry has a heading of its own and one fact a line, so that Git merges it well.

use std::fmt::Display;

use iacup_shims::base::joined;
use iacup_shims::model::{ModuleKey, Platform, Provenance};
use iacup_shims::project::{
    FullLock, IacupLock, LockedModule, MODULES_TABLE, ModuleNeeds, PROVIDER_HASHES_TABLE,
};
use toml_edit::Key;

pub fn render(lock: &IacupLock) -> String {
    let mut text = format!(
        "# Written by `iacup lock`. Commit it; do not edit it.\nformat = {}\n",
        lock.format()
    );
    text.extend(lock.platforms.as_ref().map(platforms_line));
    for (key, entry) in &lock.entries {
        text += &heading(key.name.section(), &[&key.name.to_string(), &key.request]);
        text += &line("version", Some(&entry.version));
        if !entry.platforms.iter().eq(entry.hashes.keys()) {
            text += &platforms_line(&entry.platforms);
        }
        text.extend(entry.verification.iter().map(verification_lines));
        text.extend(
            entry
                .hashes
                .iter()
                .map(|(platform, hash)| line(format!("sha256.{platform}"), Some(hash))),
        );
    }
    let Some(FullLock { modules, providers }) = &lock.full else {
        return text;
    };
    for ((address, version), entry) in providers {
        text += &heading(
            PROVIDER_HASHES_TABLE,
            &[&address.to_string(), &version.to_string()],
        );
        text.extend(entry.verification.iter().map(verification_lines));
        text.extend(
            entry
                .hashes
                .iter()
                .map(|(platform, (hash, _))| line(format!("sha256.{platform}"), Some(hash))),
        );
        text.extend(
            entry
                .hashes
                .iter()
                .map(|(platform, (_, hash))| line(format!("h1.{platform}"), Some(hash))),
        );
    }
    text.extend(modules.iter().map(|(key, entry)| module(key, entry)));
    text
}

fn module(ModuleKey { address, request }: &ModuleKey, entry: &LockedModule) -> String {
    let request = &request.to_string();
    let mut text = heading(MODULES_TABLE, &[address, request]);
    text += &line("version", entry.version.as_ref());
    text += &line("repository", entry.repository.as_ref());
    text += &line(
        "subdirectory",
        Some(&entry.subdirectory).filter(|folder| !folder.is_empty()),
    );
    text += &line("commit", entry.commit.as_ref());
    text += &line("hash", Some(entry.hash));
    for (
        folder,
        ModuleNeeds {
            required_version,
            providers,
            calls,
            gaps,
        },
    ) in &entry.needs
    {
        text += &heading(MODULES_TABLE, &[address, request, "needs", folder]);
        text += &line("required_version", required_version.as_ref());
        text.extend(providers.iter().map(|(address, constraint)| {
            line(format!("providers.{}", quoted(address)), Some(constraint))
        }));
        let call = |(key, folder): &(ModuleKey, String)| {
            format!(
                "{{ module = {}, request = {}, folder = {} }}",
                quoted(&key.address),
                quoted(&key.request),
                quoted(folder)
            )
        };
        text += &list("calls", calls.iter().map(call).collect());
        text += &list("gaps", gaps.iter().map(quoted).collect());
    }
    text
}

fn verification_lines(
    Provenance {
        assurance,
        signer,
        signed_with,
        signed_at,
    }: &Provenance,
) -> String {
    [
        line("verified", Some(assurance)),
        line("signer", signer.as_ref()),
        line("signed_with", *signed_with),
        line("signed_at", signed_at.as_ref()),
    ]
    .concat()
}

fn heading(table: &str, keys: &[&str]) -> String {
    format!(
        "\n[{table}{}]\n",
        String::from_iter(keys.iter().map(|key| format!(".{}", Key::new(*key))))
    )
}

/// On one line, whatever it holds. TOML's escapes include all of JSON's.
fn quoted(text: impl Display) -> String {
    serde_json::Value::from(text.to_string())
        .to_string()
        .replace('\u{7f}', "\\u007F")
}

fn line(key: impl Display, value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| {
        format!("{key} = {}\n", quoted(value))
    })
}

fn list(key: &str, items: Vec<String>) -> String {
    let lines = String::from_iter(items.iter().map(|item| format!("  {item},\n")));
    if items.is_empty() {
        lines
    } else {
        format!("{key} = [\n{lines}]\n")
    }
}

fn platforms_line<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> String {
    format!(
        "platforms = [{}]\n",
        joined(platforms.into_iter().map(quoted))
    )
}
