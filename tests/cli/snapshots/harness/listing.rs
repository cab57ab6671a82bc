//! Files, folders and tars as text.

use std::fs::{self, File};
use std::io;
use std::path::Path;

const ABSENT: &str = "(absent)\n";

pub fn file(path: &Path) -> String {
    if path.exists() {
        fs::read_to_string(path).unwrap()
    } else {
        ABSENT.to_owned()
    }
}

/// Every file, link and empty folder below `top`.
pub fn tree(top: &Path) -> String {
    if !top.exists() {
        return ABSENT.to_owned();
    }
    let (mut lines, mut folders) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.strip_prefix(top).unwrap().display();
            match fs::read_link(&path) {
                Ok(target) => lines.push(format!("{name} -> {}\n", target.display())),
                Err(_) if path.is_file() => lines.push(format!("{name}\n")),
                Err(_) if fs::read_dir(&path).unwrap().next().is_none() => {
                    lines.push(format!("{name}/\n"))
                }
                Err(_) => folders.push(path),
            }
        }
    }
    lines.sort();
    lines.concat()
}

/// Each entry in the tar's own order, with its mode, owner and time, and the text of each TOML file.
pub fn tar(path: &Path) -> String {
    let Ok(file) = File::open(path) else {
        return ABSENT.to_owned();
    };
    let mut text = String::new();
    for mut entry in tar::Archive::new(file)
        .entries()
        .unwrap()
        .map(Result::unwrap)
    {
        let (header, name) = (
            entry.header(),
            String::from_utf8(entry.path_bytes().into_owned()).unwrap(),
        );
        let (mode, time) = (header.mode().unwrap(), header.mtime().unwrap());
        text += &format!(
            "{mode:o} {}:{} {time} {name}",
            header.uid().unwrap(),
            header.gid().unwrap()
        );
        if let Some(target) = entry.link_name().unwrap() {
            text += &format!(" ({:?} to {})", header.entry_type(), target.display());
        }
        text.push('\n');
        if name.ends_with(".toml") {
            let contents = io::read_to_string(&mut entry).unwrap();
            text.extend(
                contents
                    .lines()
                    .map(|line| format!("{}\n", format!("    {line}").trim_end())),
            );
        }
    }
    text
}
