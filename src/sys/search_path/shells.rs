//! Which files sh, bash, zsh and fish read at start, and the line that each of them needs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Error};
use iacup_shims::resolve::programs_on_path;

use super::{Edit, profile};

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Posix,
    Fish,
}

impl Syntax {
    fn quoted(self, path: &Path) -> Vec<u8> {
        let mut word = vec![b'\''];
        for &byte in path.as_os_str().as_bytes() {
            match (self, byte) {
                (Self::Posix, b'\'') => word.extend(br"'\''"),
                (Self::Fish, b'\'' | b'\\') => word.extend([b'\\', byte]),
                _ => word.push(byte),
            }
        }
        word.push(b'\'');
        word
    }

    /// Asks whether `bin` is first, not whether it is there: an earlier line may have put another terraform before it.
    fn command(self, bin: &Path, user: &Path) -> Vec<u8> {
        // Through $HOME, so that dotfiles shared between machines work on each.
        let bin = match bin.strip_prefix(user) {
            Ok(inside) => [br#""$HOME"/"#.as_slice(), &self.quoted(inside)].concat(),
            Err(_) => self.quoted(bin),
        };
        let around = match self {
            Self::Posix => [
                r#"case "${PATH-}:" in "#,
                ":*) ;; *) export PATH=",
                r#""${PATH:+:$PATH}" ;; esac"#,
            ],
            Self::Fish => [
                r#"test "$PATH[1]" = "#,
                "; or set --global --export PATH ",
                " $PATH",
            ],
        };
        around.map(str::as_bytes).join(bin.as_slice())
    }
}

struct StartFile {
    path: PathBuf,
    syntax: Syntax,
    /// Whether it is created if it is missing.
    is_needed: bool,
}

fn user_folder(env: &Environment) -> Option<PathBuf> {
    env.user_folder().filter(|folder| folder.is_absolute())
}

fn is_login_shell(env: &Environment, shell: &str) -> bool {
    env.path("SHELL").is_some_and(|path| path.ends_with(shell))
}

fn start_files(env: &Environment, user: &Path) -> Vec<StartFile> {
    let has = |shell| is_login_shell(env, shell) || !programs_on_path(env, shell).is_empty();
    let folder = |variable| env.path(variable).filter(|folder| folder.is_absolute());
    let posix = |path, is_needed| StartFile {
        path,
        syntax: Syntax::Posix,
        is_needed,
    };
    let zsh = folder("ZDOTDIR").unwrap_or_else(|| user.to_owned());
    let fish = folder("XDG_CONFIG_HOME")
        .unwrap_or_else(|| user.join(".config"))
        .join("fish");
    let mut files = vec![
        posix(user.join(".profile"), true),
        // Either of these hides .profile from bash, so neither is ever created.
        posix(user.join(".bash_profile"), false),
        posix(user.join(".bash_login"), false),
        posix(user.join(".bashrc"), has("bash")),
        posix(zsh.join(".zshenv"), has("zsh")),
        // macOS reorders PATH after .zshenv.
        posix(zsh.join(".zshrc"), false),
        StartFile {
            path: fish.join("conf.d/iacup.fish"),
            syntax: Syntax::Fish,
            is_needed: has("fish") || fish.is_dir(),
        },
    ];
    if zsh != user {
        // ZDOTDIR may be set by this very file, and a new terminal then reads no other .zshenv.
        files.push(posix(user.join(".zshenv"), false));
    }
    files
}

pub fn add(env: &Environment, bin: &Path) -> Vec<Edit> {
    let Some(user) = user_folder(env) else {
        let error = Error::new("cannot tell where this user's shell profiles are").help("set HOME");
        return vec![Edit {
            place: "the shell profiles".to_owned(),
            outcome: Err(error),
        }];
    };
    let files = start_files(env, &user)
        .into_iter()
        .filter(|file| file.is_needed || file.path.exists());
    let edit = |file: StartFile| Edit {
        place: file.path.display().to_string(),
        outcome: profile::add(&file.path, &file.syntax.command(bin, &user)),
    };
    files.map(edit).collect()
}

pub fn remove(env: &Environment, bin: &Path) -> Vec<Edit> {
    let Some(user) = user_folder(env) else {
        return Vec::new();
    };
    let edit = |file: StartFile| Edit {
        place: file.path.display().to_string(),
        outcome: profile::remove(&file.path, &file.syntax.command(bin, &user)),
    };
    start_files(env, &user).into_iter().map(edit).collect()
}

pub fn command_for_this_shell(env: &Environment, bin: &Path) -> String {
    let word = |syntax: Syntax| String::from_utf8_lossy(&syntax.quoted(bin)).into_owned();
    match is_login_shell(env, "fish") {
        true => format!("set --global --export PATH {} $PATH", word(Syntax::Fish)),
        false => format!("export PATH={}:\"$PATH\"", word(Syntax::Posix)),
    }
}

pub fn machine_wide_folders() -> Vec<PathBuf> {
    Vec::new()
}
