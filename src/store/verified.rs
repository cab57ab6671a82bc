//! The one path by which every kind of package gets from a URL to files that may be published.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use iacup_shims::base::{Error, IoContext, Result, joined};
use iacup_shims::model::{
    Hashes, Header, Package, Platform, Provenance, Receipt, Sha256, Timestamp, TreeHash,
};
use url::Url;

use super::archive::{self, Packing, Tree, early};
use crate::net::{self, Download, Network, Reply};
use crate::sys::Terminal;
use crate::sys::concurrent::{self, Permit, Semaphore};
use crate::trust::hashing;

const LARGEST_ARCHIVE: u64 = 2 << 30;

/// Many archives download at once, but few lie unpacked in staging: a provider can be ten times the size of its zip.
static UNPACKING: Semaphore = Semaphore::for_workers();

/// One build of a release, and the hash that something trusted gives for it.
#[derive(Debug, Clone)]
pub struct Artifact {
    pub package: Package,
    pub url: Url,
    pub expected: Expected,
    pub provenance: Provenance,
    /// For a release with no signed time, when its source says that it was published. It is looked up only for a policy.
    pub published_at: Option<Timestamp>,
    pub published: Vec<Platform>,
    /// Every hash in a provider's checksum list.
    pub listed: Vec<Sha256>,
    /// As in `Receipt`.
    pub is_incompatible: bool,
    pub contents: Contents,
    /// The checksum list, signature and registry replies that it was verified with. A mirror must carry them too.
    pub documents: Vec<Reply>,
}

impl Artifact {
    /// The receipt of a download of this artifact from `source`, which has these hashes.
    fn receipt(&self, source: String, sha256: Sha256, tree: TreeHash) -> Receipt {
        let mut provenance = self.provenance.clone();
        // Outside Sigstore, a receipt has the signature's time only as `released_at`.
        if provenance.signed_with.is_none() {
            provenance.signed_at = None;
        }
        Receipt {
            source,
            sha256,
            tree,
            provenance,
            released_at: self.provenance.signing_time().or(self.published_at),
            published: self.published.clone(),
            listed: self.listed.clone(),
            is_incompatible: self.is_incompatible,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Expected {
    Archive(Sha256),
    /// Any of the hashes that a lock or a network mirror gives, of the archive or of its files.
    AnyOf(Hashes),
}

impl Expected {
    pub fn is_met_by(&self, archive: Sha256, tree: Option<TreeHash>) -> bool {
        match self {
            Self::Archive(expected) => *expected == archive,
            Self::AnyOf(hashes) => {
                hashes.has_archive(archive) || tree.is_some_and(|tree| hashes.has_tree(tree))
            }
        }
    }
}

/// How to find the executable in an archive.
#[derive(Debug, Clone)]
pub enum Contents {
    /// It is at the first of these paths that exists, and is moved to the top under `name`.
    Tool { paths: Vec<String>, name: String },
    /// Its name begins so. Nothing is moved, as Terraform hashes the names.
    Provider { prefix: String },
}

/// Unpacked files that passed every check. Only `fetch` makes one, and the store publishes nothing else.
pub struct Verified {
    package: Package,
    tree: Tree,
    receipt: Receipt,
    executable: PathBuf,
    /// The download itself, in staging. For a bare executable, that is the one in the tree.
    pub archive: PathBuf,
    _unpacking: Permit,
}

impl Verified {
    /// Downloads and unpacks inside `staging`, which the caller removes.
    pub fn fetch(
        network: &Network,
        terminal: &Terminal,
        artifact: &Artifact,
        staging: &Path,
    ) -> Result<Self> {
        let (package, archive) = (&artifact.package, staging.join("download"));
        let packing = match artifact.contents {
            Contents::Tool { .. } => Packing::of(artifact.url.path()),
            Contents::Provider { .. } => Packing::Zip,
        };
        let download = network.open(&artifact.url)?;
        let source = download.place.clone();
        terminal.step(format!("downloading {package}"));
        let early_permit = (packing == Packing::Zip)
            .then(|| UNPACKING.try_acquire())
            .flatten();
        let (sha256, inflated) = thread::scope(|scope| {
            let (sender, chunks) = mpsc::sync_channel(8);
            let inflate = || early::inflate(chunks, staging);
            let inflater = early_permit
                .as_ref()
                .and_then(|_| thread::Builder::new().spawn_scoped(scope, inflate).ok());
            let sender = inflater.as_ref().map(|_| sender);
            // If the inflater stops early, the archive is unpacked after the download instead.
            let saved = save(download, terminal, artifact, &archive, move |chunk| {
                drop(sender.as_ref().map(|to| to.send(chunk.to_vec())))
            });
            let inflated = inflater.map(concurrent::join).unwrap_or_default();
            saved.map(|sha256| (sha256, inflated))
        })?;

        let permit = early_permit.unwrap_or_else(|| UNPACKING.acquire());
        let refused = |error: Error| error.note(format!("the archive is {source}"));
        let mut tree = Tree::create(staging.join("package"))?;
        tree.unzips_like_terraform = matches!(artifact.contents, Contents::Provider { .. });
        let executable = match (&artifact.contents, packing) {
            (Contents::Tool { name, .. }, Packing::Bare) => tree
                .adopt(name, &archive, 0, sha256, true)
                .map(|()| name.clone()),
            (contents, _) => archive::unpack(packing, &archive, &mut tree, inflated)
                .and_then(|()| find_executable(&mut tree, contents)),
        };
        let path = tree.make_executable(&executable.map_err(refused)?);
        let tree_hash = hashing::of_tree(&tree.hashes());
        if let (Expected::AnyOf(hashes), false) = (
            &artifact.expected,
            artifact.expected.is_met_by(sha256, Some(tree_hash)),
        ) {
            return Err(mismatch(
                &source,
                joined(&hashes.0),
                format!("{tree_hash}, zh:{sha256}"),
            ));
        }
        let header = Header::read(&path).cannot("read", &path)?;
        if !header.suits(package.platform) {
            return Err(refused(Error::new(format!(
                "the executable published as {package} is {header}"
            )))
            .help("nothing was installed; tell whoever runs that source"));
        }
        let receipt = artifact.receipt(source, sha256, tree_hash);
        let archive = if packing == Packing::Bare {
            path.clone()
        } else {
            archive
        };
        Ok(Self {
            package: package.clone(),
            tree,
            receipt,
            executable: path,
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

fn find_executable(tree: &mut Tree, contents: &Contents) -> Result<String> {
    let missing =
        |what: String| Error::new(format!("the archive has no {what}")).help("check the source");
    match contents {
        Contents::Tool { paths, name } => {
            let path = paths
                .iter()
                .find(|path| tree.names().any(|found| found == *path))
                .ok_or_else(|| missing(joined(paths)))?;
            tree.rename(path, name).map(|()| name.clone())
        }
        Contents::Provider { prefix } => {
            let fits = |rest: &str| {
                !rest.contains('/') && (rest.is_empty() || rest.starts_with(['_', '.']))
            };
            let found = tree
                .names()
                .find(|name| name.strip_prefix(prefix).is_some_and(fits));
            found
                .map(str::to_owned)
                .ok_or_else(|| missing(format!("file named {prefix}")))
        }
    }
}

/// Passes a download `to` a function, a chunk at a time, and returns its hash.
fn stream(
    mut download: Download<'_>,
    terminal: &Terminal,
    mut to: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Sha256> {
    let (bar, mut hasher, mut buffer) = (
        terminal.progress(download.length),
        hashing::Hasher::default(),
        vec![0; 256 << 10],
    );
    let mut size = 0;
    loop {
        if size.max(download.length.unwrap_or(0)) > LARGEST_ARCHIVE {
            return Err(Error::new(format!(
                "{} is larger than 2 GiB, the limit for an archive",
                download.place
            ))
            .help("check the source"));
        }
        let count = download.read(&mut buffer)?;
        if count == 0 {
            return download.check(hasher.finish());
        }
        hasher.update(&buffer[..count]);
        to(&buffer[..count])?;
        size += count as u64;
        bar.set_position(size);
    }
}

/// Saves a download whose contents the caller checks.
pub fn save_download(download: Download<'_>, terminal: &Terminal, path: &Path) -> Result<()> {
    let mut file = File::create(path).cannot("create", path)?;
    stream(download, terminal, |chunk| {
        file.write_all(chunk).cannot("write", path)
    })
    .map(drop)
}

/// Returns the hash of the archive, having checked it if that is what is expected of it.
fn save(
    download: Download<'_>,
    terminal: &Terminal,
    artifact: &Artifact,
    path: &Path,
    mut tee: impl FnMut(&[u8]),
) -> Result<Sha256> {
    let place = download.place.clone();
    let mut file = File::create(path).cannot("create", path)?;
    let found = stream(download, terminal, |chunk| {
        tee(chunk);
        file.write_all(chunk).cannot("write", path)
    })?;
    let mut start = Vec::new();
    let is_page = File::open(path)
        .and_then(|file| file.take(1024).read_to_end(&mut start))
        .is_ok()
        && net::is_web_page(&start);
    match artifact.expected {
        _ if is_page => Err(net::web_page_error(&place)),
        Expected::Archive(expected) if expected != found => Err(mismatch(&place, expected, found)),
        _ => Ok(found),
    }
}

fn mismatch(place: &str, expected: impl Display, found: impl Display) -> Error {
    Error::untrusted(format!("checksum mismatch for {place}"))
        .note(format!("expected: {expected}"))
        .note(format!("received: {found}"))
        .help("the download was discarded; try again, and if it persists, tell whoever runs that source")
}

/// The hash of whatever is at `url`, for locking a release that has no checksum list. `None` if it is not there.
pub fn hash_of_download(
    network: &Network,
    terminal: &Terminal,
    url: &Url,
) -> Result<Option<Sha256>> {
    let download = match network.open(url) {
        Err(failure) if failure.is_absent() => return Ok(None),
        download => download?,
    };
    let (place, mut first) = (download.place.clone(), true);
    let check = |chunk: &[u8]| match std::mem::take(&mut first) && net::is_web_page(chunk) {
        true => Err(net::web_page_error(&place)),
        false => Ok(()),
    };
    stream(download, terminal, check).map(Some)
}
