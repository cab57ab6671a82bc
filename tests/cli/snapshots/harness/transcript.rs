//! A record of commands and their results, and its comparison with the stored one.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use iacup_testkit::executables::host;
use iacup_testkit::{Run, Sandbox};

use super::listing;
use super::redact::{Redactor, sort_progress};

const UPDATE: &str = "IACUP_UPDATE_SNAPSHOTS";

pub struct Transcript {
    sandbox: Sandbox,
    redactor: Redactor,
    text: String,
}

impl Deref for Transcript {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// Splits at spaces, except between single quotes.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(|(index, part)| {
            if index % 2 == 1 {
                vec![part]
            } else {
                part.split_whitespace().collect()
            }
        })
        .collect()
}

/// Marks each line, so that the stream, trailing spaces and a missing final newline all count.
fn marked(mark: char, text: &str) -> String {
    let line = |line: &str| match line.strip_suffix('\n') {
        Some("") => format!("{mark}\n"),
        Some(line) if line.ends_with(char::is_whitespace) => {
            format!("{mark} {line}<end of line>\n")
        }
        Some(line) => format!("{mark} {line}\n"),
        None => format!("{mark} {line}<no newline>\n"),
    };
    text.split_inclusive('\n').map(line).collect()
}

impl Transcript {
    pub fn new(mut sandbox: Sandbox) -> Self {
        // A retry's pause is random, and is printed.
        sandbox.set("IACUP_RETRIES", "0");
        sandbox.set("STAND_IN_DESCRIBES_INIT", "1");
        Self {
            redactor: Redactor::new(&sandbox),
            sandbox,
            text: String::new(),
        }
    }

    pub fn note(&mut self, text: &str) {
        self.text += &format!("# {text}\n\n");
    }

    /// Writes a file, and records it.
    pub fn file(&mut self, path: &str, contents: &str) {
        self.sandbox.write(path, contents);
        let contents = self.redactor.apply(&self.sandbox, contents);
        self.text += &format!("$ write {path}\n{}\n", marked('<', &contents));
    }

    /// Sets the home's `config.toml` as `Sandbox::configure` does, and records it.
    pub fn config(&mut self, text: &str) {
        self.sandbox.configure(text);
        self.text += &format!("$ configure\n{}\n", marked('<', &format!("{text}\n")));
    }

    /// Runs each line, and records stdout after `|`, stderr after `!`, and the exit code.
    ///
    /// A line is `[cd DIR &&] [NAME=value]... PROGRAM [ARGUMENT]...`, where the program is iacup, a shim, or one of
    /// `cat FILE`, `find DIR`, `tar FILE` and `rm PATH`. A line that ends in `[--json]` runs without and then with that
    /// flag, and one that ends in `| head` keeps five lines of stdout. `<host>` is this machine's platform, `<root>`
    /// the sandbox's folder, and `<mirror-url>` the vendor's mirror.
    pub fn script(&mut self, script: &str) {
        for line in script
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            if let Some(note) = line.strip_prefix("# ") {
                self.note(note);
            } else if let Some(line) = line.strip_suffix(" [--json]") {
                self.record(line);
                self.record(&format!("{line} --json"));
            } else {
                self.record(line);
            }
        }
    }

    /// Runs each line as a script of its own, from the present state of the home and the project. `;` joins commands.
    pub fn each_alone(&mut self, lines: &str) {
        let saved = self.root.join("saved");
        // The programs in bin/ are large, and these commands do not replace them.
        let save = r#"mkdir "$0" && cp -a project "$0" && mkdir "$0/iacup home" &&
            find "iacup home" -mindepth 1 -maxdepth 1 ! -name bin -exec cp -a -t "$0/iacup home" {} +"#;
        let restore = r#"chmod -R u+w project "iacup home" && rm -rf project out out.tar &&
            find "iacup home" -mindepth 1 -maxdepth 1 ! -name bin -exec rm -rf {} + && cp -a "$0/." ."#;
        self.shell(save, &saved);
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            self.script(&line.replace(';', "\n"));
            self.shell(restore, &saved);
        }
        self.remove(&saved);
    }

    fn shell(&self, script: &str, argument: &Path) {
        let status = Command::new("sh")
            .args(["-c", script])
            .arg(argument)
            .current_dir(&self.root)
            .status()
            .unwrap();
        assert!(
            status.success(),
            "{script} failed for {}",
            argument.display()
        );
    }

    fn remove(&self, path: &Path) {
        self.shell(r#"chmod -R u+w "$0" && rm -r "$0""#, path);
    }

    fn record(&mut self, line: &str) {
        let expanded = line
            .replace("<host>", &host())
            .replace("<root>", self.root.to_str().unwrap())
            .replace("<mirror-url>", &self.vendor.mirror_url());
        let (stdout, stderr, status) = match words(&expanded)[..] {
            ["cat", path] => (listing::file(&self.path(path)), String::new(), None),
            ["find", path] => (listing::tree(&self.path(path)), String::new(), None),
            ["tar", path] => (listing::tar(&self.path(path)), String::new(), None),
            ["rm", path] => {
                self.remove(&self.path(path));
                Default::default()
            }
            ref words => {
                let run = self.execute(words.strip_suffix(&["|", "head"]).unwrap_or(words));
                let kept = if line.ends_with("| head") {
                    5
                } else {
                    usize::MAX
                };
                let status = run
                    .output
                    .status
                    .code()
                    .unwrap_or_else(|| panic!("{line}: {}", run.output.status));
                assert!(!run.stderr.contains("panicked"), "{line}: {}", run.stderr);
                (
                    run.stdout.split_inclusive('\n').take(kept).collect(),
                    sort_progress(&run.stderr),
                    Some(status),
                )
            }
        };
        let [line, stdout, stderr] =
            [line, &stdout, &stderr].map(|text| self.redactor.apply(&self.sandbox, text));
        let status = status
            .map(|code| format!("exit {code}\n"))
            .unwrap_or_default();
        self.text += &format!(
            "$ {line}\n{}{}{status}\n",
            marked('|', &stdout),
            marked('!', &stderr)
        );
    }

    fn execute(&self, words: &[&str]) -> Run {
        let (dir, words) = match words {
            ["cd", dir, "&&", rest @ ..] => (*dir, rest),
            _ => ("", words),
        };
        let (variables, words) =
            words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let mut command = self.line(dir, words[0]);
        Run::of(
            command
                .args(&words[1..])
                .envs(variables.iter().map(|word| word.split_once('=').unwrap())),
        )
    }

    /// Compares the transcript with `expected/<name>.txt`.
    #[track_caller]
    pub fn check(self, name: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/cli/snapshots/expected/{name}.txt"));
        let found = format!("{}\n", self.text.trim_end());
        if std::env::var_os(UPDATE).is_some_and(|value| value == "1") {
            return fs::write(path, found).unwrap();
        }
        if fs::read_to_string(&path).is_ok_and(|expected| expected == found) {
            return;
        }
        let actual = self.sandbox.write(self.root.join("actual.txt"), found);
        let diff = Command::new("diff")
            .args(["-u", "-N", "-F", "^[$] "])
            .args([&path, &actual])
            .output()
            .unwrap();
        panic!(
            "{name} has changed; if that is meant, run again with {UPDATE}=1\n{}",
            String::from_utf8_lossy(&diff.stdout)
        );
    }
}
