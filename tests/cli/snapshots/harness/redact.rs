//! Replaces what differs between runs and machines.

use iacup_testkit::Sandbox;
use iacup_testkit::executables::host;

use super::hashes::Hashes;

pub struct Redactor {
    /// Applied in order.
    literals: Vec<(String, String)>,
    hashes: Hashes,
}

impl Redactor {
    pub fn new(sandbox: &Sandbox) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let literals = [
            (sandbox.root.display().to_string(), "<root>"),
            (sandbox.binaries.0.display().to_string(), "<binaries>"),
            (sandbox.vendor.address.to_string(), "<vendor>"),
            (sandbox.vendor.signer.fingerprint(), "<vendor's key>"),
            (host(), "<host>"),
            (host().replace('_', "/"), "<os>/<arch>"),
            (format!("iacup {version}"), "iacup <version>"),
            (format!("this is {version}"), "this is <version>"),
        ];
        Self {
            literals: literals.map(|(from, to)| (from, to.to_owned())).into(),
            hashes: Hashes::default(),
        }
    }

    pub fn apply(&mut self, sandbox: &Sandbox, text: &str) -> String {
        let text = self.hashes.replace(&sandbox.vendor, text);
        let text = self
            .literals
            .iter()
            .fold(text, |text, (from, to)| text.replace(from, to));
        without_times(&without_sizes(&without_key_ids(&text)))
    }
}

/// Replaces each longest run of `is_part` characters for which `replacement`, given the text around it, has one.
fn replace_runs(
    text: &str,
    is_part: fn(char) -> bool,
    replacement: impl Fn(&str, &str, &str) -> Option<&'static str>,
) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(is_part) {
        result += &rest[..start];
        let from_run = &rest[start..];
        let (run, after) =
            from_run.split_at(from_run.find(|it| !is_part(it)).unwrap_or(from_run.len()));
        result += replacement(&result, run, after).unwrap_or(run);
        rest = after;
    }
    result + rest
}

fn without_key_ids(text: &str) -> String {
    replace_runs(
        text,
        |it| it.is_ascii_hexdigit(),
        |before, run, _| {
            (before.ends_with("made by key ") && matches!(run.len(), 16 | 40))
                .then_some("<other key>")
        },
    )
}

/// The vendor signs each release as it publishes it.
fn without_times(text: &str) -> String {
    replace_runs(
        text,
        |it| it.is_ascii_digit() || "-T:Z".contains(it),
        |before, run, _| (before.ends_with("_at = \"") && run.ends_with('Z')).then_some("<time>"),
    )
}

/// The stand-in's size depends on the compiler. Zero stays, since it says that nothing was removed.
fn without_sizes(text: &str) -> String {
    replace_runs(
        text,
        |it| it.is_ascii_digit() || it == '.',
        |before, run, after| {
            let is_size = before.ends_with("bytes\": ")
                || before.ends_with("bytes\":")
                || after.starts_with(" KiB")
                || after.starts_with(" MiB");
            (is_size && run != "0").then_some("<size>")
        },
    )
    .replace("<size> KiB", "<size>")
    .replace("<size> MiB", "<size>")
}

/// Sorts each stretch of the lines that parallel downloads print. Every other line keeps its place.
pub fn sort_progress(stderr: &str) -> String {
    let is_parallel = |line: &str| {
        ["downloading ", "installed "]
            .iter()
            .any(|start| line.starts_with(start))
            || [
                "is not native to",
                "is tagged, but",
                "has no published checksum",
            ]
            .iter()
            .any(|part| line.contains(part))
    };
    let mut lines: Vec<&str> = stderr.split_inclusive('\n').collect();
    lines
        .chunk_by_mut(|left, right| is_parallel(left) && is_parallel(right))
        .for_each(<[_]>::sort_unstable);
    lines.concat()
}
