//! Replaces each hash with the name of the vendor's file that it is the hash of, or else with a number.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_testkit::{Vendor, sha256};
use sha2::{Digest, Sha256};

#[derive(Default)]
pub struct Hashes {
    names: BTreeMap<String, String>,
    unnamed: usize,
}

/// Terraform's `h1:` hash of a zip's contents, without that prefix.
fn h1(archive: &[u8]) -> Option<String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
    let mut lines = BTreeMap::new();
    for index in 0..archive.len() {
        let (mut file, mut contents) = (archive.by_index(index).ok()?, Vec::new());
        file.read_to_end(&mut contents).ok()?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        lines.insert(name.clone(), format!("{}  {name}\n", sha256(&contents)));
    }
    Some(BASE64_STANDARD.encode(Sha256::digest(lines.into_values().collect::<String>())))
}

/// Splits `text` into its hashes, each with the text before it, and the text after the last.
fn split(text: &str) -> (Vec<(&str, &str)>, &str) {
    let (bytes, mut found, mut end, mut at) = (text.as_bytes(), Vec::new(), 0, 0);
    while at < bytes.len() {
        let digits = bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_hexdigit())
            .count();
        let is_h1 = bytes[..at].ends_with(b"h1:") && bytes.get(at + 43) == Some(&b'=');
        // A scenario's own wrong hash is all zeroes, and stays.
        let is_hex = digits == 64 && bytes[at..at + 64] != [b'0'; 64];
        let length = if is_h1 { 44 } else { digits.max(1) };
        if is_h1 || is_hex {
            found.push((&text[end..at], &text[at..at + length]));
            end = at + length;
        }
        at += length;
    }
    (found, &text[end..])
}

impl Hashes {
    pub fn replace(&mut self, vendor: &Vendor, text: &str) -> String {
        let (found, rest) = split(text);
        if found
            .iter()
            .any(|(_, hash)| !self.names.contains_key(*hash))
        {
            self.learn(vendor);
        }
        // A list of hashes is sorted by their values, which vary, so it is put in the order of their names.
        let is_comma = |gap: &str| {
            gap.trim_end_matches("zh:")
                .trim_end_matches("h1:")
                .trim_matches(['"', ' ', '\n'])
                == ","
        };
        let mut result = String::new();
        for list in found.chunk_by(|left, right| left.1.len() == right.1.len() && is_comma(right.0))
        {
            let mut names: Vec<String> = list.iter().map(|(_, hash)| self.name(hash)).collect();
            names.sort();
            result.extend(
                list.iter()
                    .zip(names)
                    .map(|((before, _), name)| format!("{before}<{name}>")),
            );
        }
        result + rest
    }

    fn name(&mut self, hash: &str) -> String {
        let number = || {
            self.unnamed += 1;
            format!("hash {}", self.unnamed)
        };
        self.names
            .entry(hash.to_owned())
            .or_insert_with(number)
            .clone()
    }

    fn learn(&mut self, vendor: &Vendor) {
        for target in vendor.targets() {
            let contents = vendor.get(&target).unwrap();
            let hash = sha256(&contents);
            if self.names.contains_key(&hash) {
                continue;
            }
            let is_archive = target.ends_with(".zip") || target.ends_with(".tar.gz");
            let mut name = if is_archive {
                target.rsplit('/').next().unwrap()
            } else {
                &target
            }
            .to_owned();
            // A republished file, or the other registry's, has the same name and other bytes.
            while self
                .names
                .values()
                .any(|taken| *taken == format!("sha256 of {name}"))
            {
                name.push('\'');
            }
            self.names.insert(hash, format!("sha256 of {name}"));
            if let Some(h1) = h1(&contents) {
                self.names
                    .entry(h1)
                    .or_insert(format!("contents of {name}"));
            }
        }
    }
}
