//! The text of `iacup.lock`. Every entry has a heading of its own and one fact a line, so that Git merges it well.

use iacup_shims::home::Product;
use iacup_shims::lockfile::{FORMAT, Lockfile};
use iacup_shims::platform::Platform;
use iacup_shims::text::joined;
use toml_edit::Key;

fn platforms_line<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> String {
    format!("platforms = [{}]\n", joined(platforms.into_iter().map(|platform| format!("\"{platform}\""))))
}

pub fn render(lock: &Lockfile) -> String {
    let mut text = format!("# Written by `iacup lock`. Commit it; do not edit it.\nformat = {FORMAT}\n");
    text.extend(lock.platforms.as_ref().map(platforms_line));
    for (key, entry) in &lock.entries {
        let section = if matches!(key.product, Product::Tool(_)) { "tools" } else { "providers" };
        let (name, request) = (Key::new(key.product.to_string()), Key::new(&key.request));
        text += &format!("\n[{section}.{name}.{request}]\nversion = \"{}\"\n", entry.version);
        if !entry.platforms.iter().eq(entry.hashes.keys()) {
            text += &platforms_line(&entry.platforms);
        }
        text.extend(entry.hashes.iter().map(|(platform, hash)| format!("sha256.{platform} = \"{hash}\"\n")));
    }
    text
}
