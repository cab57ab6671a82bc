//! What each command prints, exits with and writes, compared with the transcripts in `expected/`.
//!
//! `IACUP_UPDATE_SNAPSHOTS=1 cargo test --workspace --test cli snapshots` rewrites them; review that with `git diff`.
//!
//! They hold for 64-bit Linux, where either CPU's platform name is as long as the other's, and sorts between the
//! Darwin and Windows builds that the scenarios use beside it.

mod harness;
mod scenarios;
