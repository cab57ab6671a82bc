//! The names of the folders that terragrunt assembles a unit in.
//!
//! It works in `<download dir>/<hash of the unit's path>/<hash of the source>`.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha1::{Digest, Sha1};

/// The length of a SHA-1 hash in base64 without padding.
const HASH_LENGTH: usize = 27;

/// The name that terragrunt gives a folder after a unit's path or a source's URL.
pub fn terragrunt_hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha1::digest(text))
}

/// The hash of the unit's path, if `dir` is terragrunt's working copy of a unit or is inside one.
pub fn unit_hash_in(dir: &Path) -> Option<&str> {
    dir.ancestors()
        .filter(|folder| hash_in_name(folder).is_some())
        .find_map(|source_folder| hash_in_name(source_folder.parent()?))
}

fn hash_in_name(folder: &Path) -> Option<&str> {
    let name = folder.file_name()?.to_str()?;
    // Ordinary names can have the right length and alphabet, but not also the right padding bits
    // and capitals.
    let is_hash = name.len() == HASH_LENGTH
        && name.contains(|c: char| c.is_ascii_uppercase())
        && BASE64_URL_SAFE_NO_PAD.decode(name).is_ok();
    if is_hash { Some(name) } else { None }
}
