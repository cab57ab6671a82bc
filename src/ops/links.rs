//! The links from a project's data directory into the store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iacup_shims::base::{Error, Files, IoContext, Result, real_path, shown};
use iacup_shims::launch::PRIVATE_DIR;
use iacup_shims::model::{Installed, PROVIDERS, Package, PackageName};
use iacup_shims::project::TerraformLock;
use iacup_shims::settings::MARKER;
use walkdir::WalkDir;

use crate::sys::files;

/// How many folders name a provider's package: host, namespace, type, version and platform.
const DEPTH: usize = 5;

/// The provider links in one data directory.
pub struct Links {
    data_dir: PathBuf,
}

struct Link {
    path: PathBuf,
    /// Where the link finally leads, or for one that dangles, what it says.
    target: PathBuf,
}

impl Link {
    fn read(path: &Path) -> Option<Self> {
        let target = real_path(path).or_else(|| fs::read_link(path).ok())?;
        Some(Self {
            path: path.to_owned(),
            target,
        })
    }

    /// Whether the target is a provider's folder or executable in some home's store. A link whose
    /// home has moved or gone would stop Terraform too, so it counts as well.
    fn leads_into_a_home(&self) -> bool {
        let mut possible_homes = self.target.ancestors().skip(DEPTH + 1).take(2);
        possible_homes.any(|home| {
            home.join(MARKER).exists()
                || (!self.target.exists() && self.target.starts_with(home.join(PROVIDERS)))
        })
    }
}

impl Links {
    pub fn in_data_dir(data_dir: &Path) -> Self {
        Self {
            data_dir: data_dir.to_owned(),
        }
    }

    fn private_dir(&self) -> PathBuf {
        self.data_dir.join(PRIVATE_DIR)
    }

    /// The folder in which the engine installs providers.
    pub fn providers(&self) -> PathBuf {
        self.data_dir.join("providers")
    }

    pub fn provider_folder(&self, name: &PackageName) -> PathBuf {
        let address = name.as_provider().map(ToString::to_string);
        self.providers().join(address.unwrap_or_default())
    }

    /// The path at which the engine installs a package.
    pub fn place_of(&self, package: &Package) -> PathBuf {
        self.provider_folder(&package.name)
            .join(package.version.to_string())
            .join(package.platform.to_string())
    }

    /// The file whose folder tells the shim that the root has links. The folder alone would not do,
    /// since CI systems do not keep empty folders.
    pub fn marker(&self) -> PathBuf {
        self.private_dir().join("README")
    }

    pub fn mark(&self) -> Result<()> {
        let folder = self.private_dir();
        let marker = self.marker();
        self.check_inside(&folder)?;
        if marker.symlink_metadata().is_ok() {
            return Ok(());
        }

        let text = "The providers of this root are links into iacup's store.\n";
        fs::create_dir_all(folder).cannot("write", &marker)?;
        fs::write(&marker, text).cannot("write", &marker)
    }

    /// A mirror for Terraform 0.13 that holds only what this project is offered.
    pub fn mirror(&self) -> PathBuf {
        self.private_dir().join("terraform.d").join("plugins")
    }

    /// The folder of what this project is offered under Terraform before 0.13, which takes
    /// executables side by side.
    pub fn flat_folder(&self) -> PathBuf {
        self.private_dir().join("plugins")
    }

    /// Every link in the data directory's provider folders.
    fn all(&self) -> Vec<Link> {
        let folders = [
            self.providers(),
            self.data_dir.join("plugins"),
            self.mirror(),
            self.flat_folder(),
        ];
        folders
            .into_iter()
            .filter(|folder| self.is_inside(folder))
            .flat_map(|folder| WalkDir::new(folder).min_depth(1).max_depth(DEPTH))
            .flatten()
            .filter(walkdir::DirEntry::path_is_symlink)
            .filter_map(|entry| Link::read(entry.path()))
            .collect()
    }

    /// Each link and its target, without the links that an upgrade has left behind: the engine runs
    /// only the version that the root locks.
    pub fn current(&self, root: &Path) -> Vec<(PathBuf, PathBuf)> {
        let lock = TerraformLock::read(&Files::on_disk(), root);
        let mut links = self.all();
        if let Ok(Some(lock)) = lock {
            links.retain(|link| !self.is_superseded(&link.path, &lock));
        }
        links
            .into_iter()
            .map(|link| (link.path, link.target))
            .collect()
    }

    /// Whether `link` is of a provider of which another version is locked and installed.
    fn is_superseded(&self, link: &Path, lock: &TerraformLock) -> bool {
        lock.entries.iter().any(|(address, entry)| {
            let folder = self.provider_folder(&PackageName::Provider(address.clone()));
            let locked = folder.join(entry.version.to_string());
            link.starts_with(&folder) && !link.starts_with(&locked) && locked.exists()
        })
    }

    /// Whether `folder` is reached through no link. A repository could commit one that leads
    /// anywhere.
    pub fn is_inside(&self, folder: &Path) -> bool {
        !folder
            .ancestors()
            .take_while(|above| *above != self.data_dir)
            .any(Path::is_symlink)
    }

    /// Fails unless `folder` may be written to and cleared.
    pub fn check_inside(&self, folder: &Path) -> Result<()> {
        if self.is_inside(folder) {
            return Ok(());
        }
        let folder = shown(folder);
        let problem =
            format!("{folder} is behind a symbolic link, so iacup does not link providers into it");
        let help = format!("remove {}, and run init again", shown(&self.data_dir));
        Err(Error::new(problem).help(help))
    }

    fn is_private(&self, link: &Link) -> bool {
        link.path.starts_with(self.private_dir())
    }

    fn is_made_by_iacup(&self, link: &Link) -> bool {
        self.is_private(link) || link.leads_into_a_home()
    }

    pub fn leads_to_a_store(&self, link: &Path) -> bool {
        Link::read(link).is_some_and(|link| self.is_made_by_iacup(&link))
    }

    /// The links into a store, this home's or another's, that the engine may install a provider
    /// over.
    pub fn ours(&self) -> Vec<PathBuf> {
        self.all()
            .into_iter()
            .filter(|link| !self.is_private(link) && link.leads_into_a_home())
            .map(|link| link.path)
            .collect()
    }

    /// Makes `link` lead to `target`, in place of whatever is there. A link that is already right
    /// is not touched, since a plan may be running.
    pub fn replace(&self, link: &Path, target: &Path) -> Result<()> {
        self.check_inside(link.parent().unwrap_or(link))?;
        if points_at(link, target) {
            return Ok(());
        }
        files::link(target, link)
    }

    pub fn remove(&self, link: &Path) -> Result<()> {
        self.check_inside(link.parent().unwrap_or(link))?;
        files::remove(link)?;
        // Terraform takes a version's empty folder for a broken package.
        files::remove_empty_parents(link, &self.data_dir);
        Ok(())
    }

    /// Removes the mirror of an earlier `init`, whose links would keep its packages from `prune`.
    pub fn remove_unused_mirror(&self) -> Result<()> {
        let mirror = self.mirror();
        let leads_to_mirror =
            |link: &PathBuf| fs::read_link(link).is_ok_and(|target| target.starts_with(&mirror));
        if mirror.exists() && !self.ours().iter().any(leads_to_mirror) {
            self.remove(&mirror)?;
        }
        Ok(())
    }

    /// Removes all of iacup's links, and its private folder.
    pub fn clear(&self) -> Result<()> {
        self.replace_with(BTreeMap::new())?;
        files::remove(&self.private_dir())
    }

    /// Makes the mirror hold exactly `packages`.
    pub fn offer(&self, packages: &[Installed]) -> Result<()> {
        let mirror = self.mirror();
        let mut wanted = BTreeMap::new();
        for installed in packages {
            let package = &installed.package;
            let Some(address) = package.name.as_provider() else {
                continue;
            };
            let link = mirror
                .join(address.host())
                .join(address.namespace())
                .join(address.name())
                .join(package.version.to_string())
                .join(package.platform.to_string());
            wanted.insert(link, installed.folder());
        }

        self.check_inside(&mirror)?;
        files::create_folders(&mirror)?;
        self.replace_with(wanted)
    }

    /// Leaves only the `wanted` links of iacup's, each with its target. Those that are already
    /// right are not touched, since a plan may be running.
    pub fn replace_with(&self, wanted: BTreeMap<PathBuf, PathBuf>) -> Result<()> {
        for link in self.all() {
            if !wanted.contains_key(&link.path) && self.is_made_by_iacup(&link) {
                files::remove(&link.path)?;
                // Terraform takes a version's empty folder for a broken package.
                files::remove_empty_parents(&link.path, &self.folder_to_keep(&link.path));
            }
        }

        if cfg!(windows) && self.is_inside(&self.mirror()) && self.private_dir().exists() {
            // Copies cannot be told from their source, so they are all made anew.
            files::remove(&self.mirror())?;
            files::remove(&self.flat_folder())?;
            files::create_folders(&self.mirror())?;
        }

        for (link, target) in wanted {
            self.link_or_copy(&link, &target)?;
        }
        Ok(())
    }

    /// The folder above `link` that stays even if it is empty.
    fn folder_to_keep(&self, link: &Path) -> PathBuf {
        [self.mirror(), self.flat_folder()]
            .into_iter()
            .find(|folder| link.starts_with(folder))
            .unwrap_or_else(|| self.data_dir.clone())
    }

    fn link_or_copy(&self, link: &Path, target: &Path) -> Result<()> {
        if points_at(link, target) {
            return Ok(());
        }
        let folder = link.parent().unwrap_or(&self.data_dir);
        self.check_inside(folder)?;
        files::create_folders(folder)?;
        files::remove(link)?;

        match create(target, link) {
            // Another init of the same root was quicker.
            Err(_) if points_at(link, target) => Ok(()),
            outcome => outcome.cannot("create the link", link),
        }
    }
}

fn points_at(link: &Path, target: &Path) -> bool {
    fs::read_link(link).is_ok_and(|written| written == target)
}

#[cfg(unix)]
fn create(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A symbolic link needs a privilege that most users lack, and Go programs differ in whether they
/// follow a junction. So without that privilege the files are copied: a hard link would let
/// Terraform write through it, unseen.
#[cfg(windows)]
fn create(target: &Path, link: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};

    if !target.is_dir() {
        if symlink_file(target, link).is_err() {
            fs::copy(target, link)?;
        }
        return Ok(());
    }

    if symlink_dir(target, link).is_err() {
        fs::create_dir(link)?;
        for entry in fs::read_dir(target)? {
            let entry = entry?;
            create(&entry.path(), &link.join(entry.file_name()))?;
        }
    }
    Ok(())
}
