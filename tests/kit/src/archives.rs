//! Zips and tarballs, well-formed or not.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Written as a stream, with sizes after the data, as Go's `archive/zip` does for the vendors.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    zip_at_level(files, 1)
}

pub fn zip_at_level(files: &[(&str, &[u8])], level: i64) -> Vec<u8> {
    let mut writer = ZipWriter::new_stream(Vec::new());
    for (name, contents) in files {
        writer
            .start_file(
                *name,
                SimpleFileOptions::default()
                    .unix_permissions(0o755)
                    .compression_level(Some(level)),
            )
            .unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn zip_with_link(name: &str, target: &str) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .add_symlink(name, target, SimpleFileOptions::default())
        .unwrap();
    writer.finish().unwrap().into_inner()
}

/// A zip that Terraform installs, with `program`: it has a link, a repeated name, and names that only Unix can hold.
pub fn untidy_zip(program: &str, contents: &[u8]) -> Vec<u8> {
    let (mut writer, options) = (
        ZipWriter::new(Cursor::new(Vec::new())),
        SimpleFileOptions::default().unix_permissions(0o755),
    );
    let files = [
        ("NOTICE-1", &b"first"[..]),
        ("NOTICE-2", b"last"),
        ("docs/a:b.", b""),
        ("readme.md", b""),
        (program, contents),
    ];
    for (name, contents) in files {
        writer
            .start_file(name, options)
            .and_then(|()| Ok(writer.write_all(contents)?))
            .unwrap();
    }
    writer
        .add_symlink("README.md", "../../../etc/hostname", options)
        .unwrap();
    // The writer refuses to repeat a name.
    let mut bytes = writer.finish().unwrap().into_inner();
    while let Some(start) = bytes.windows(8).position(|name| name == b"NOTICE-2") {
        bytes[start + 7] = b'1';
    }
    bytes
}

pub fn tar_gz(files: &[(&str, &[u8])]) -> Vec<u8> {
    raw_tar_gz(
        &files
            .iter()
            .map(|(name, contents)| (*name, b'0', contents.len() as u64, *contents))
            .collect::<Vec<_>>(),
    )
}

/// Each entry is a name, a type flag, the size to declare, and the bytes to write. Nothing is checked.
pub fn raw_tar_gz(entries: &[(&str, u8, u64, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, kind, size, contents) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(tar::EntryType::new(*kind));
        header.set_size(*size);
        header.set_mode(0o755);
        header.set_cksum();
        builder.append(&header, *contents).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}
