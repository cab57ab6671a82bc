//! Programs to publish: a stand-in that runs here, and bare headers for every other platform.

use std::env::consts::{ARCH, OS};

pub const PLATFORMS: [&str; 8] = [
    "darwin_amd64",
    "darwin_arm64",
    "linux_386",
    "linux_amd64",
    "linux_arm64",
    "windows_386",
    "windows_amd64",
    "windows_arm64",
];

/// The platform that the tests were built for.
pub fn host() -> String {
    let arch = ARCH
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64")
        .replace("x86", "386");
    format!("{}_{arch}", OS.replace("macos", "darwin"))
}

/// Another CPU of the host's operating system.
pub fn foreign() -> String {
    let host = host();
    if host.ends_with("arm64") {
        host.replace("arm64", "amd64")
    } else {
        format!("{}_arm64", host.split('_').next().unwrap())
    }
}

/// A program for `platform` that prints `label`, if it is the host's.
pub fn program(platform: &str, label: &str) -> Vec<u8> {
    let stand_in = include_bytes!(concat!(env!("OUT_DIR"), "/stand-in"));
    labelled(
        &if platform == host() {
            stand_in.to_vec()
        } else {
            header(platform)
        },
        label,
    )
}

pub fn labelled(program: &[u8], label: &str) -> Vec<u8> {
    [program, b"\0", label.as_bytes()].concat()
}

pub fn header(platform: &str) -> Vec<u8> {
    let (os, arch) = platform.split_once('_').unwrap();
    let index = ["386", "amd64", "arm64"]
        .iter()
        .position(|known| *known == arch)
        .unwrap_or(3);
    let mut bytes = vec![0; 512];
    let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
    match os {
        "darwin" => {
            put(0, &0xfeed_facf_u32.to_le_bytes());
            put(
                4,
                &[7_u32, 0x0100_0007, 0x0100_000c, 18][index].to_le_bytes(),
            );
            put(12, &[2]);
        }
        "windows" => {
            put(0, b"MZ");
            put(0x3c, &[0x80]);
            put(0x80, b"PE\0\0");
            put(
                0x84,
                &[0x014c_u16, 0x8664, 0xaa64, 0x01c4][index].to_le_bytes(),
            );
            put(
                0x98,
                &if index == 0 { 0x10b_u16 } else { 0x20b }.to_le_bytes(),
            );
        }
        _ => {
            put(
                0,
                &[
                    0x7f,
                    b'E',
                    b'L',
                    b'F',
                    if index == 0 { 1 } else { 2 },
                    1,
                    1,
                    if os == "freebsd" { 9 } else { 0 },
                ],
            );
            put(16, &[2, 0, [3, 62, 183, 21][index], 0, 1]);
        }
    }
    bytes
}
