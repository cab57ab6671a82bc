//! The one path by which every kind of package gets from a URL to files that may be published.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use iacup_shims::base::{Error, IoContext, Result, joined};
use iacup_shims::model::{Header, Package, Receipt, Sha256};

use super::archive::{self, Packing, Tree, early};
use super::artifact::{Artifact, Contents, Expected};
use super::download::{mismatch, save_archive};
use crate::net::{Download, Network};
use crate::sys::Terminal;
use crate::sys::concurrent::{self, Permit, Semaphore};
use crate::trust::hashing;

/// Many archives download at once, but few lie unpacked in staging: a provider can be ten times the
/// size of its zip.
static UNPACKING: Semaphore = Semaphore::for_workers();

/// Unpacked files that passed every check. Only `fetch` makes one, and the store publishes nothing
/// else.
pub struct Verified {
    package: Package,
    tree: Tree,
    receipt: Receipt,
    executable: PathBuf,
    /// The download itself, in staging. For a bare executable, that is the file in the tree.
    pub archive: PathBuf,
    _unpacking: Permit,
}

impl Verified {
    /// Downloads and unpacks an artifact inside `staging`, which the caller removes.
    pub fn fetch(
        network: &Network,
        terminal: &Terminal,
        artifact: &Artifact,
        staging: &Path,
    ) -> Result<Self> {
        let package = &artifact.package;
        let packing = packing_of(artifact);
        let download = network.open(&artifact.url)?;
        let source = download.place.clone();
        terminal.step(format!("downloading {package}"));

        // A zip is inflated while it downloads, if a permit to unpack is free.
        let early_permit = match packing {
            Packing::Zip => UNPACKING.try_acquire(),
            Packing::TarGz | Packing::Bare => None,
        };
        let saved = match early_permit {
            Some(_) => save_and_inflate(download, terminal, &artifact.expected, staging)?,
            None => save(download, terminal, &artifact.expected, staging, |_| {})?,
        };
        let sha256 = saved.sha256;
        let saved_path = saved.path.clone();

        let permit = early_permit.unwrap_or_else(|| UNPACKING.acquire());
        let name_source = |error: Error| error.note(format!("the archive is {source}"));
        let mut tree = Tree::create(staging.join("package"))?;
        tree.unzips_like_terraform = matches!(artifact.contents, Contents::Provider { .. });
        let name = unpack(saved, packing, &artifact.contents, &mut tree).map_err(name_source)?;
        let executable = tree.make_executable(&name);

        let tree_hash = hashing::of_tree(&tree.hashes());
        if let Expected::AnyOf(hashes) = &artifact.expected
            && !artifact.expected.is_met_by(sha256, Some(tree_hash))
        {
            let received = format!("{tree_hash}, zh:{sha256}");
            return Err(mismatch(&source, joined(&hashes.0), received));
        }
        let header = Header::read(&executable).cannot("read", &executable)?;
        if !header.suits(package.platform) {
            let error = Error::new(format!("the executable published as {package} is {header}"));
            let help = "nothing was installed; tell whoever runs that source";
            return Err(name_source(error).help(help));
        }

        let archive = match packing {
            Packing::Bare => executable.clone(),
            Packing::Zip | Packing::TarGz => saved_path,
        };
        Ok(Self {
            package: package.clone(),
            tree,
            receipt: artifact.receipt(source, sha256, tree_hash),
            executable,
            archive,
            _unpacking: permit,
        })
    }

    pub fn package(&self) -> &Package {
        &self.package
    }

    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    pub fn executable(&self) -> &Path {
        &self.executable
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}

fn packing_of(artifact: &Artifact) -> Packing {
    match artifact.contents {
        Contents::Tool { .. } => Packing::of(artifact.url.path()),
        Contents::Provider { .. } => Packing::Zip,
    }
}

/// A whole download in staging.
struct SavedArchive {
    path: PathBuf,
    sha256: Sha256,
    /// The files of a zip that were inflated while it downloaded.
    inflated: early::Inflated,
}

fn save(
    download: Download<'_>,
    terminal: &Terminal,
    expected: &Expected,
    staging: &Path,
    tee: impl FnMut(&[u8]),
) -> Result<SavedArchive> {
    let path = staging.join("download");
    let sha256 = save_archive(download, terminal, expected, &path, tee)?;
    Ok(SavedArchive {
        path,
        sha256,
        inflated: early::Inflated::default(),
    })
}

/// Saves a zip while another thread inflates it. If that thread cannot start, or stops early, the
/// zip is unpacked after the download instead.
fn save_and_inflate(
    download: Download<'_>,
    terminal: &Terminal,
    expected: &Expected,
    staging: &Path,
) -> Result<SavedArchive> {
    thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(8);
        let inflate = || early::inflate(chunks, staging);
        let Ok(inflater) = thread::Builder::new().spawn_scoped(scope, inflate) else {
            return save(download, terminal, expected, staging, |_| {});
        };

        // The closure owns the sender, so the inflater sees the end as soon as `save` returns.
        let saved = save(download, terminal, expected, staging, move |chunk| {
            let _ = sender.send(chunk.to_vec());
        });
        let inflated = concurrent::join(inflater);
        Ok(SavedArchive { inflated, ..saved? })
    })
}

/// Fills `tree` from the download, and returns the name of the executable in it.
fn unpack(
    saved: SavedArchive,
    packing: Packing,
    contents: &Contents,
    tree: &mut Tree,
) -> Result<String> {
    if packing == Packing::Bare
        && let Contents::Tool { name, .. } = contents
    {
        tree.adopt(name, &saved.path, 0, saved.sha256, true)?;
        return Ok(name.clone());
    }

    archive::unpack(packing, &saved.path, tree, saved.inflated)?;
    match contents {
        Contents::Tool { paths, name } => {
            tree.rename(find_tool(tree, paths)?, name)?;
            Ok(name.clone())
        }
        Contents::Provider { prefix } => find_provider(tree, prefix),
    }
}

fn find_tool<'a>(tree: &Tree, paths: &'a [String]) -> Result<&'a str> {
    for path in paths {
        if tree.names().any(|name| name == path) {
            return Ok(path);
        }
    }
    Err(not_in_archive(&joined(paths)))
}

/// A provider's executable is at the top, and may have a version or an extension after `prefix`.
fn find_provider(tree: &Tree, prefix: &str) -> Result<String> {
    for name in tree.names() {
        if let Some(rest) = name.strip_prefix(prefix)
            && !rest.contains('/')
            && (rest.is_empty() || rest.starts_with(['_', '.']))
        {
            return Ok(name.to_owned());
        }
    }
    Err(not_in_archive(&format!("file named {prefix}")))
}

fn not_in_archive(what: &str) -> Error {
    Error::new(format!("the archive has no {what}")).help("check the source")
}
