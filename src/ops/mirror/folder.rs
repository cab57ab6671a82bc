//! Writing, checking and pruning a mirror. Every file appears whole, and before anything that refers to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use iacup_shims::base::{Error, IoContext, Limit, Original, Result, shown};
use iacup_shims::model::{ModuleRelease, Sha256};

use crate::net::manifest::{
    self, LAST_SIGNATURE, LAST_SIGNED, MANIFEST, MirrorManifest, Mirrored, SIGNATURE,
};
use crate::sources::Sources;
use crate::store::{MirrorLock, Store};
use crate::sys::{Delay, concurrent, files};
use crate::trust::{MinisignKey, hashing};

pub struct Folder {
    root: PathBuf,
    /// The manifest as it was read.
    original: Original,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    manifest: MirrorManifest,
    /// The manifest that was last signed, which clients use until the new one is.
    last_signed: MirrorManifest,
    /// What this run has put, and the packages that it was asked for.
    put: BTreeMap<String, Sha256>,
    wanted: BTreeSet<String>,
    wanted_modules: BTreeSet<ModuleRelease>,
    /// Two threads may write a file that their packages share, and it counts once.
    written: BTreeSet<String>,
}

/// What a run changed.
pub struct Summary {
    pub written: usize,
    pub removed: usize,
    pub packages: Vec<String>,
    pub modules: BTreeSet<ModuleRelease>,
    /// It was signed before, and its manifest has changed since.
    pub needs_signing: bool,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let original = Original::read(&root.join(MANIFEST), Limit::RECORD)?;
        let folder = Self {
            root: root.to_owned(),
            original,
            state: Mutex::default(),
        };
        folder.state().manifest = folder.parse(folder.original.bytes(), MANIFEST)?;
        Ok(folder)
    }

    /// Waits for other commands that are writing the mirror at `root`.
    pub fn lock(store: &Store, root: &Path) -> Result<MirrorLock> {
        let manifest = root.join(MANIFEST);
        let folder = manifest.parent().unwrap_or(root);
        files::create_folders(folder)?;
        store.lock_mirror(root, folder)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self, relative: &str) -> PathBuf {
        relative
            .split('/')
            .fold(self.root.clone(), |path, part| path.join(part))
    }

    fn read(&self, relative: &str) -> Result<Option<Vec<u8>>> {
        Ok(Original::read(&self.path(relative), Limit::RECORD)?
            .bytes()
            .map(<[u8]>::to_vec))
    }

    fn parse(&self, manifest: Option<&[u8]>, name: &str) -> Result<MirrorManifest> {
        manifest.map_or(Ok(MirrorManifest::default()), |bytes| {
            MirrorManifest::parse(bytes, &shown(&self.path(name)))
        })
    }

    fn begin(&self, relative: &str) -> Result<files::Replacement> {
        let path = self.path(relative);
        let folder = path.parent().unwrap_or(&self.root);
        files::create_folders(folder)?;
        files::Replacement::begin(&path)
    }

    /// Puts the signed state aside before anything in it changes.
    pub fn keep_signed_state(&self) -> Result<()> {
        if let (Some(signature), Some(manifest)) = (self.read(SIGNATURE)?, self.read(MANIFEST)?)
            && self.read(LAST_SIGNATURE)?.as_ref() != Some(&signature)
        {
            self.begin(LAST_SIGNED)?.write(&manifest)?.commit()?;
            self.begin(LAST_SIGNATURE)?.write(&signature)?.commit()?;
        }
        self.state().last_signed = self.parse(self.read(LAST_SIGNED)?.as_deref(), LAST_SIGNED)?;
        Ok(())
    }

    pub fn hash_of(&self, relative: &str) -> Option<Sha256> {
        hashing::of_file(&self.path(relative)).ok()
    }

    pub fn recorded(&self, package: &str) -> Option<(Mirrored, Sha256)> {
        let manifest = &self.state().manifest;
        manifest
            .packages
            .get(package)
            .and_then(|mirrored| Some((mirrored.clone(), *manifest.files.get(&mirrored.archive)?)))
    }

    /// Lists a file that is already there with this hash.
    pub fn keep(&self, relative: &str, hash: Sha256) -> Result<()> {
        let mut state = self.state();
        if state
            .put
            .insert(relative.to_owned(), hash)
            .is_some_and(|other| other != hash)
        {
            return Err(Error::new(format!(
                "two different files would both be {relative} in the mirror"
            ))
            .help("this source cannot be served by a static mirror"));
        }
        state.manifest.files.insert(relative.to_owned(), hash);
        Ok(())
    }

    pub fn put(&self, relative: &str, contents: &[u8]) -> Result<()> {
        self.put_from(relative, hashing::of_bytes(contents), &mut &*contents)
    }

    pub fn put_file(&self, relative: &str, hash: Sha256, source: &Path) -> Result<()> {
        self.put_from(
            relative,
            hash,
            &mut File::open(source).cannot("read", source)?,
        )
    }

    fn put_from(&self, relative: &str, hash: Sha256, contents: &mut impl io::Read) -> Result<()> {
        let (path, old) = (self.path(relative), self.hash_of(relative));
        if old != Some(hash) && !self.state().put.contains_key(relative) {
            if let Some(old) =
                old.filter(|old| self.state().last_signed.files.get(relative) == Some(old))
            {
                let mut copy = self.begin(&manifest::replaced(old))?;
                io::copy(&mut File::open(&path).cannot("read", &path)?, copy.file())
                    .cannot("copy", &path)?;
                copy.commit()?;
            }
            let mut replacement = self.begin(relative)?;
            io::copy(contents, replacement.file()).cannot("write", &path)?;
            replacement.commit()?;
            self.state().written.insert(relative.to_owned());
        }
        self.keep(relative, hash)
    }

    pub fn record(&self, package: String, mirrored: Mirrored) {
        let mut state = self.state();
        state.wanted.insert(package.clone());
        state.manifest.packages.insert(package, mirrored);
    }

    pub fn record_module(&self, release: &ModuleRelease) {
        let mut state = self.state();
        state.wanted_modules.insert(release.clone());
        state.manifest.modules.insert(release.clone());
    }

    /// Writes the lists and then the manifest. With `prune`, what this run was not asked for goes afterwards.
    pub fn finish(&self, sources: &Sources, prune: bool) -> Result<Summary> {
        // A writer on another machine may not have seen the file lock.
        self.original.check_unchanged(&self.path(MANIFEST))?;
        // An interrupt would leave lists that differ from the manifest.
        let _delay = Delay::begin();
        let lists = {
            let State {
                manifest,
                wanted,
                wanted_modules,
                ..
            } = &mut *self.state();
            manifest
                .modules
                .retain(|module| !prune || wanted_modules.contains(module));
            manifest
                .packages
                .retain(|package, _| !prune || wanted.contains(package));
            sources
                .all()
                .iter()
                .map(|source| source.mirror_lists(manifest))
                .collect::<Result<Vec<_>>>()?
                .concat()
        };
        lists
            .iter()
            .try_for_each(|(relative, contents)| self.put(relative, contents.as_bytes()))?;

        let State {
            manifest,
            last_signed,
            put,
            written,
            ..
        } = &mut *self.state();
        let unneeded: Vec<String> = manifest
            .files
            .keys()
            .filter(|relative| prune && !put.contains_key(*relative))
            .cloned()
            .collect();
        manifest
            .files
            .retain(|relative, _| !prune || put.contains_key(relative));
        let text = manifest.render()?;
        if self.read(MANIFEST)?.as_deref() != Some(text.as_bytes()) {
            self.begin(MANIFEST)?.write(text.as_bytes())?.commit()?;
        }
        for path in unneeded.iter().map(|relative| self.path(relative)) {
            files::remove(&path)?;
            files::remove_empty_parents(&path, &self.root);
        }
        let still_listed: BTreeSet<String> = last_signed
            .files
            .values()
            .map(ToString::to_string)
            .collect();
        for entry in fs::read_dir(self.path(manifest::REPLACED))
            .into_iter()
            .flatten()
            .flatten()
        {
            if !still_listed.contains(&*entry.file_name().to_string_lossy()) {
                files::remove(&entry.path())?;
            }
        }
        let needs_signing = self
            .read(LAST_SIGNED)?
            .is_some_and(|signed| signed != text.as_bytes());
        let packages = manifest.packages.keys().cloned().collect();
        Ok(Summary {
            written: written.len(),
            removed: unneeded.len(),
            packages,
            modules: manifest.modules.clone(),
            needs_signing,
        })
    }

    /// How many files were checked, and what is wrong.
    pub fn verify(&self, key: Option<&MinisignKey>) -> Result<(usize, Vec<Error>)> {
        let place = shown(&self.path(MANIFEST));
        let bytes = self.original.bytes().ok_or_else(|| {
            Error::new(format!("there is no {place}")).help("make the mirror with `iacup mirror`")
        })?;
        let mut problems = Vec::new();
        if let Some(key) = key
            && let Err(cause) = key.verify(bytes, &self.read(SIGNATURE)?.unwrap_or_default())
        {
            let error = Error::untrusted(format!("bad signature on {place}: {cause}"));
            problems.push(error.help("if the change is yours, sign it with `minisign -Sm`"));
        }
        let files: Vec<(String, Sha256)> =
            self.state().manifest.files.clone().into_iter().collect();
        let check = |(relative, listed): &(String, Sha256)| {
            let error = match self.hash_of(relative) {
                Some(found) if found == *listed => return None,
                Some(found) => Error::untrusted(format!(
                    "{} differs from the manifest",
                    shown(&self.path(relative))
                ))
                .note(format!("listed: {listed}"))
                .note(format!("found: {found}")),
                None => Error::new(format!(
                    "{} is missing or cannot be read",
                    shown(&self.path(relative))
                )),
            };
            Some(error.help("running `iacup mirror` again, for what needs it, fetches it anew"))
        };
        problems.extend(concurrent::map(&files, check).into_iter().flatten());
        Ok((files.len(), problems))
    }
}
