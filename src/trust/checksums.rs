//! Checksum lists, as `sha256sum` writes them.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Sha256;

/// The hashes of a checksum list, by file name.
#[derive(Debug, Clone)]
pub struct Checksums(BTreeMap<String, Sha256>);

impl Checksums {
    /// Reads a list in which every line that is not blank begins with a hash. Errors call the list
    /// by the name `place`.
    pub fn parse(body: &[u8], place: &str) -> Result<Self> {
        let text = String::from_utf8_lossy(body);
        let mut hashes = BTreeMap::new();

        for (index, line) in text.lines().enumerate() {
            let line = line.trim();
            if line.is_empty() {
                continue;
            }
            let Some(Entry { name, hash }) = Entry::parse(line) else {
                let problem = format!("line {} does not begin with a SHA-256", index + 1);
                return Err(not_a_list(place, &problem));
            };
            let earlier = hashes.insert(name.to_owned(), hash);
            if earlier.is_some_and(|earlier| earlier != hash) {
                let problem = format!("it gives `{name}` two different hashes");
                return Err(not_a_list(place, &problem));
            }
        }

        if hashes.is_empty() {
            return Err(not_a_list(place, "it is empty"));
        }
        Ok(Self(hashes))
    }

    /// Reads a list and steps over the lines that hold no hash, as Terraform does in a provider's
    /// list. The second result is whether every line held one.
    pub fn parse_leniently(body: &[u8], place: &str) -> Result<(Self, bool)> {
        let text = String::from_utf8_lossy(body);
        let with_hash: Vec<&str> = text.lines().filter(|line| begins_with_hash(line)).collect();

        let checksums = Self::parse(with_hash.join("\n").as_bytes(), place)?;
        let every_line_has_hash = with_hash.len() == text.lines().count();
        Ok((checksums, every_line_has_hash))
    }

    /// Looks up a file's hash. Names are compared whole, since `linux_arm` is the start of
    /// `linux_arm64`.
    pub fn get(&self, name: &str) -> Option<Sha256> {
        // A lone hash with no name is any file's.
        if self.0.len() == 1
            && let Some(hash) = self.0.get("")
        {
            return Some(*hash);
        }
        self.0.get(name).copied()
    }

    pub fn hashes(&self) -> impl Iterator<Item = Sha256> + '_ {
        self.0.values().copied()
    }
}

/// One line of a checksum list.
struct Entry<'a> {
    /// The file's name, which is empty if the line holds only a hash.
    name: &'a str,
    hash: Sha256,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let end_of_hash = line.find([' ', '\t']).unwrap_or(line.len());
        let hash = line[..end_of_hash].parse().ok()?;
        // `sha256sum` puts `*` before the name of a file that it read in binary mode.
        let name = line[end_of_hash..]
            .trim_start()
            .trim_start_matches('*')
            .trim_start_matches("./");
        Some(Self { name, hash })
    }
}

fn begins_with_hash(line: &str) -> bool {
    let first_word = line.split_whitespace().next();
    first_word.is_some_and(|word| word.parse::<Sha256>().is_ok())
}

fn not_a_list(place: &str, problem: &str) -> Error {
    Error::new(format!("{place} is not a checksum list: {problem}")).help("check the source")
}
