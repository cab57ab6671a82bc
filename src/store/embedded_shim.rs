//! The shim that a release build of `iacup` carries, framed so that it can be found in any platform's executable.

use crate::trust::hashing;

const MAGIC: &[u8] = b"\0iacup carries its shim\0";

/// The magic, the shim's length, its SHA-256, and the shim.
pub fn framed_shim(shim: &[u8]) -> Vec<u8> {
    [
        MAGIC,
        &(shim.len() as u64).to_le_bytes(),
        &hashing::of_bytes(shim).0,
        shim,
    ]
    .concat()
}

/// The magic also occurs as this function's own constant, which the hash tells apart from a frame.
pub fn carried_shim(iacup_executable: &[u8]) -> Option<&[u8]> {
    memchr::memmem::find_iter(iacup_executable, MAGIC).find_map(|start| {
        let (length, rest) = iacup_executable[start + MAGIC.len()..].split_first_chunk()?;
        let (sha256, rest) = rest.split_first_chunk()?;
        let shim = rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        (hashing::of_bytes(shim).0 == *sha256).then_some(shim)
    })
}
