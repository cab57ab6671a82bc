//! The shim that a release build of `iacup` carries, framed so that it can be found in any
//! platform's executable.

use crate::trust::hashing;

const MAGIC: &[u8] = b"\0iacup carries its shim\0";

/// Makes a frame: the magic, the shim's length, its SHA-256, and the shim.
pub fn framed_shim(shim: &[u8]) -> Vec<u8> {
    let length = (shim.len() as u64).to_le_bytes();
    let sha256 = hashing::of_bytes(shim);
    [MAGIC, &length, &sha256.0, shim].concat()
}

/// Finds the shim in an executable of iacup. The magic also occurs there as this function's own
/// constant, which the hash tells apart from a frame.
pub fn carried_shim(iacup_executable: &[u8]) -> Option<&[u8]> {
    memchr::memmem::find_iter(iacup_executable, MAGIC)
        .find_map(|start| shim_in_frame(&iacup_executable[start + MAGIC.len()..]))
}

fn shim_in_frame(after_magic: &[u8]) -> Option<&[u8]> {
    let length = after_magic.first_chunk::<8>()?;
    let after_length = &after_magic[length.len()..];
    let sha256 = after_length.first_chunk::<32>()?;
    let after_hash = &after_length[sha256.len()..];

    let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
    let shim = after_hash.get(..length)?;
    if hashing::of_bytes(shim).0 != *sha256 {
        return None;
    }
    Some(shim)
}
