//! Finds the kustomization in kubectl's command line.
//!
//! kubectl takes flags before its subcommand, and runs letters together as in `-Ak DIR`, so its
//! words must be read in order.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::Path;

use super::command_line::{Flag, Syntax, Word, os_str};

/// The commands that take `-k`. Any other command is a plugin's, or does not build.
const COMMANDS_WITH_K: [&str; 19] = [
    "annotate",
    "apply",
    "auth",
    "autoscale",
    "certificate",
    "convert",
    "create",
    "delete",
    "describe",
    "diff",
    "edit",
    "expose",
    "get",
    "label",
    "patch",
    "replace",
    "rollout",
    "scale",
    "set",
];

/// The only flags before the subcommand that kubectl does not take to have a value.
const GLOBAL_SWITCHES: [&str; 5] = [
    "disable-compression",
    "help",
    "insecure-skip-tls-verify",
    "match-server-version",
    "warnings-as-errors",
];

/// The flags that take a value, beside those of `kustomize build`.
const FLAGS_WITH_VALUE: [&str; 26] = [
    "as",
    "as-group",
    "as-uid",
    "as-user-extra",
    "cache-dir",
    "certificate-authority",
    "client-certificate",
    "client-key",
    "cluster",
    "context",
    "filename",
    "kubeconfig",
    "kuberc",
    "kustomize",
    "log-flush-frequency",
    "namespace",
    "password",
    "profile",
    "profile-output",
    "request-timeout",
    "server",
    "tls-server-name",
    "token",
    "user",
    "username",
    "vmodule",
];

/// The one-letter flags that take no value, and so may have others after them in one word.
const SWITCH_LETTERS: &[u8] = b"ARhiqtw";

/// kubectl's arguments.
pub struct KubectlLine<'a> {
    arguments: &'a [OsString],
    /// The subcommand, and the other words that are neither flags nor their values.
    operands: Vec<&'a OsStr>,
    flags: Vec<PlacedFlag<'a>>,
}

struct PlacedFlag<'a> {
    flag: Flag<'a>,
    /// The arguments that hold the flag and its value.
    words: Range<usize>,
    /// The switches that precede a one-letter flag in its word.
    letters_before: String,
}

impl<'a> KubectlLine<'a> {
    pub fn read(arguments: &'a [OsString]) -> Self {
        let mut line = Self {
            arguments,
            operands: Vec::new(),
            flags: Vec::new(),
        };

        let mut index = 0;
        while let Some(argument) = arguments.get(index) {
            if argument == "--" {
                let rest = arguments[index + 1..].iter().map(OsString::as_os_str);
                line.operands.extend(rest);
                break;
            }
            index = match argument.as_encoded_bytes() {
                [b'-', b'-', ..] => line.add_long_flag(index),
                [b'-', _, ..] => line.add_letters(index),
                _ => {
                    line.operands.push(argument);
                    index + 1
                }
            };
        }
        line
    }

    pub fn is_command(&self, name: &str) -> bool {
        self.operands.first().is_some_and(|first| *first == name)
    }

    /// The folder or URL that kubectl builds, if it builds one.
    pub fn target(&self) -> Option<&'a OsStr> {
        if self.is_on(&["h", "help"]) {
            return None;
        }
        if self.is_command("kustomize") {
            return Some(self.operands.get(1).copied().unwrap_or(OsStr::new(".")));
        }
        if !COMMANDS_WITH_K.iter().any(|name| self.is_command(name)) {
            return None;
        }

        // kubectl refuses `-k` beside either of these flags, and builds nothing.
        if self.value(&["f", "filename"]).is_some() || self.is_on(&["R", "recursive"]) {
            return None;
        }
        self.value(&["k", "kustomize"])
    }

    /// The same command, with the manifests in `file` in place of its `-k`.
    pub fn with_manifests(&self, file: &Path) -> Vec<OsString> {
        let mut arguments = Vec::new();
        let mut copied = 0;
        for placed in self.named(&["k", "kustomize"]) {
            arguments.extend_from_slice(&self.arguments[copied..placed.words.start]);
            if !placed.letters_before.is_empty() {
                arguments.push(format!("-{}", placed.letters_before).into());
            }
            copied = placed.words.end;
        }

        let rest = &self.arguments[copied..];
        let flag_count = rest.iter().take_while(|word| *word != "--").count();
        arguments.extend_from_slice(&rest[..flag_count]);
        // The value is read as CSV. With `--recursive`, `get` prints even one object as a list, as
        // it does with `-k`.
        let quoted = file.to_string_lossy().replace('"', "\"\"");
        arguments.push(format!("--filename=\"{quoted}\"").into());
        arguments.push("--recursive".into());
        arguments.extend_from_slice(&rest[flag_count..]);
        arguments
    }

    fn named(&self, names: &[&str]) -> impl Iterator<Item = &PlacedFlag<'a>> {
        let flags = self.flags.iter();
        flags.filter(|placed| names.contains(&&*placed.flag.name))
    }

    /// The last value that is given under any of `names`, unless it is empty.
    fn value(&self, names: &[&str]) -> Option<&'a OsStr> {
        let value = self.named(names).last()?.flag.value?;
        if value.is_empty() { None } else { Some(value) }
    }

    fn is_on(&self, names: &[&str]) -> bool {
        let last = self.named(names).last();
        last.is_some_and(|placed| placed.flag.is_on())
    }

    /// Reads a word such as `--context`, and returns the index of the next unread word.
    fn add_long_flag(&mut self, index: usize) -> usize {
        let Some(word) = Word::split(&self.arguments[index]) else {
            return index + 1;
        };
        let flag = Flag {
            name: word.name.replace('_', "-").into(),
            value: word.value,
        };

        let takes_value = if self.operands.is_empty() {
            !GLOBAL_SWITCHES.contains(&&*flag.name)
        } else {
            FLAGS_WITH_VALUE.contains(&&*flag.name)
                || flag.name == "v"
                || Syntax::KUSTOMIZE.takes_next_word(&flag)
        };
        self.add(flag, takes_value, index, "")
    }

    /// Reads a word such as `-Ak`, `-kDIR` or `-k=DIR`, and returns the index of the next unread
    /// word.
    fn add_letters(&mut self, index: usize) -> usize {
        let mut rest = &self.arguments[index].as_encoded_bytes()[1..];
        let mut switches = String::new();
        while let [letter, after @ ..] = rest {
            let takes_value = !SWITCH_LETTERS.contains(letter);
            let value = match after {
                [b'=', value @ ..] => os_str(value),
                [_, ..] if takes_value => os_str(after),
                _ => None,
            };
            let name = char::from(*letter).to_string().into();

            let next = self.add(Flag { name, value }, takes_value, index, &switches);
            if takes_value || value.is_some() {
                return next;
            }
            switches.push(char::from(*letter));
            rest = after;
        }
        index + 1
    }

    fn add(&mut self, mut flag: Flag<'a>, takes_value: bool, index: usize, before: &str) -> usize {
        let mut end = index + 1;
        if takes_value
            && flag.value.is_none()
            && let Some(next_word) = self.arguments.get(end)
        {
            flag.value = Some(next_word);
            end += 1;
        }
        self.flags.push(PlacedFlag {
            flag,
            words: index..end,
            letters_before: before.to_owned(),
        });
        end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn the_target_is_found_in_each_spelling() {
        for (line, expected) in [
            ("kustomize", Some(".")),
            ("--context kustomize kustomize -o out app", Some("app")),
            (
                "kustomize --request_timeout 5 --enable-helm app",
                Some("app"),
            ),
            ("--insecure-skip-tls-verify -v 2 apply -k app", Some("app")),
            ("--field-manager me apply -kapp", Some("app")),
            ("-k app apply", Some("app")),
            ("get -Awk=app", Some("app")),
            ("rollout status --kustomize app", Some("app")),
            ("diff -k other --kustomize=app", Some("app")),
            ("apply -k app --filename= -R=false", Some("app")),
            ("apply -k app -f file", None),
            ("apply -Rk app", None),
            ("apply -k app --help", None),
            ("apply -k", None),
            ("get pods -nkube-system", None),
            ("-n kustomize get pods", None),
            ("create job it -- curl -k app", None),
            ("exec it curl -k app", None),
            ("plugin-of-mine -k app", None),
        ] {
            let arguments = arguments(line);
            let target = KubectlLine::read(&arguments).target();
            assert_eq!(target, expected.map(OsStr::new), "{line}");
        }
    }

    #[test]
    fn manifests_take_the_place_of_every_k() {
        for (line, expected) in [
            ("-k app apply", "apply FILE"),
            ("get -Ak app -o name", "get -A -o name FILE"),
            ("label -kold --kustomize=app -- a=b", "label FILE -- a=b"),
        ] {
            let given = arguments(line);
            let expected = expected.replace("FILE", "--filename=\"a,b\" --recursive");
            let rewritten = KubectlLine::read(&given).with_manifests(Path::new("a,b"));
            assert_eq!(rewritten, arguments(&expected), "{line}");
        }
    }
}
