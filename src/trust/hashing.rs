//! SHA-256 of bytes, files and unpacked packages.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use iacup_shims::model::{Sha256, TreeHash};
use sha2::Digest;

#[derive(Default)]
pub struct Hasher(sha2::Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Sha256 {
        Sha256(self.0.finalize().into())
    }
}

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Sha256 {
    Sha256(sha2::Sha256::digest(bytes).into())
}

pub fn of_file(path: &Path) -> io::Result<Sha256> {
    let (mut file, mut hasher, mut buffer) =
        (File::open(path)?, Hasher::default(), vec![0; 256 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finish()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Terraform's `h1:`: the hash of a `sha256sum` listing of the files, sorted by their `/`-separated paths.
pub fn of_tree(files: &BTreeMap<String, Sha256>) -> TreeHash {
    TreeHash(of_bytes(
        files
            .iter()
            .map(|(path, hash)| format!("{hash}  {path}\n"))
            .collect::<String>(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tree_hash_is_the_one_that_terraform_records() {
        let files = [
            ("LICENSE.txt", "x\n"),
            ("terraform-provider-demo_v1.0.0", "hello\n"),
        ];
        let tree = of_tree(
            &files
                .map(|(name, text)| (name.to_owned(), of_bytes(text)))
                .into(),
        );
        assert_eq!(
            tree.to_string(),
            "h1:PuIsSlqW1N3GOk/CFSq/F52uSj7fXoifoD79RUzqo4w="
        );
    }
}
