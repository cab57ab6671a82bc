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

/// Host, namespace, type, version and platform.
const DEPTH: usize = 5;

pub struct Links(PathBuf);

impl Links {
    pub fn in_data_dir(data_dir: &Path) -> Self {
        Self(data_dir.to_owned())
    }

    pub fn private_dir(&self) -> PathBuf {
        self.0.join(PRIVATE_DIR)
    }

    /// Where the engine installs providers.
    pub fn providers(&self) -> PathBuf {
        self.0.join("providers")
    }

    pub fn provider_folder(&self, name: &PackageName) -> PathBuf {
        self.providers().join(
            name.as_provider()
                .map(ToString::to_string)
                .unwrap_or_default(),
        )
    }

    pub fn place_of(&self, package: &Package) -> PathBuf {
        self.provider_folder(&package.name)
            .join(package.version.to_string())
            .join(package.platform.to_string())
    }

    /// Its folder tells the shim that the root has links. It is a file, since CI systems do not keep empty folders.
    pub fn marker(&self) -> PathBuf {
        self.private_dir().join("README")
    }

    pub fn mark(&self) -> Result<()> {
        let (folder, marker) = (self.private_dir(), self.marker());
        self.check_inside(&folder)?;
        if marker.symlink_metadata().is_ok() {
            return Ok(());
        }
        let text = "The providers of this root are links into iacup's store.\n";
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&marker, text))
            .cannot("write", &marker)
    }

    /// For Terraform 0.13, a mirror that holds only what this project is offered.
    pub fn mirror(&self) -> PathBuf {
        self.private_dir().join("terraform.d").join("plugins")
    }

    /// The same for Terraform before 0.13, which takes executables side by side.
    pub fn flat_folder(&self) -> PathBuf {
        self.private_dir().join("plugins")
    }

    /// Every link in the data directory's provider folders, and where it finally leads.
    pub fn all(&self) -> Vec<(PathBuf, PathBuf)> {
        let folders = [
            self.providers(),
            self.0.join("plugins"),
            self.mirror(),
            self.flat_folder(),
        ];
        let inside = folders.into_iter().filter(|folder| self.is_inside(folder));
        let entries = inside
            .flat_map(|folder| WalkDir::new(folder).min_depth(1).max_depth(DEPTH))
            .flatten();
        let links = entries
            .filter(walkdir::DirEntry::path_is_symlink)
            .map(walkdir::DirEntry::into_path);
        links
            .filter_map(|link| {
                Some((
                    link.clone(),
                    real_path(&link).or_else(|| fs::read_link(&link).ok())?,
                ))
            })
            .collect()
    }

    /// Like `all`, without those that an upgrade has left behind: the engine runs only the version that the root locks.
    pub fn current(&self, root: &Path) -> Vec<(PathBuf, PathBuf)> {
        let locked = TerraformLock::read(&Files::on_disk(), root)
            .ok()
            .flatten()
            .map(|lock| lock.entries)
            .unwrap_or_default();
        let is_superseded = |link: &Path| {
            locked.iter().any(|(address, entry)| {
                let folder = self.provider_folder(&PackageName::Provider(address.clone()));
                let locked = folder.join(entry.version.to_string());
                link.starts_with(&folder) && !link.starts_with(&locked) && locked.exists()
            })
        };
        self.all()
            .into_iter()
            .filter(|(link, _)| !is_superseded(link))
            .collect()
    }

    /// Whether `folder` is reached through no link. A repository could commit one that leads anywhere.
    pub fn is_inside(&self, folder: &Path) -> bool {
        !folder
            .ancestors()
            .take_while(|above| *above != self.0)
            .any(Path::is_symlink)
    }

    /// Fails unless `folder` may be written to and cleared.
    pub fn check_inside(&self, folder: &Path) -> Result<()> {
        if self.is_inside(folder) {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} is behind a symbolic link, so iacup does not link providers into it",
            shown(folder)
        ))
        .help(format!("remove {}, and run init again", shown(&self.0))))
    }

    fn is_ours(&self, link: &Path, target: &Path) -> bool {
        // A link whose home has moved or gone would stop Terraform too, so it counts as ours.
        let is_store = |home: &Path| {
            home.join(MARKER).exists()
                || (!target.exists() && target.starts_with(home.join(PROVIDERS)))
        };
        link.starts_with(self.private_dir())
            || target.ancestors().skip(DEPTH + 1).take(2).any(is_store)
    }

    pub fn leads_to_a_store(&self, link: &Path) -> bool {
        real_path(link)
            .or_else(|| fs::read_link(link).ok())
            .is_some_and(|target| self.is_ours(link, &target))
    }

    /// The links into a store, this home's or another's, that the engine may install a provider over.
    pub fn ours(&self) -> Vec<PathBuf> {
        let ours = self
            .all()
            .into_iter()
            .filter(|(link, target)| self.is_ours(link, target));
        ours.map(|(link, _)| link)
            .filter(|link| !link.starts_with(self.private_dir()))
            .collect()
    }

    /// Makes `link` lead to `target`, in place of whatever is there. One that is right is not touched: a plan may be running.
    pub fn replace(&self, link: &Path, target: &Path) -> Result<()> {
        self.check_inside(link.parent().unwrap_or(link))?;
        if fs::read_link(link).is_ok_and(|found| found == target) {
            Ok(())
        } else {
            files::link(target, link)
        }
    }

    pub fn remove(&self, link: &Path) -> Result<()> {
        self.check_inside(link.parent().unwrap_or(link))?;
        // Terraform takes a version's empty folder for a broken package.
        files::remove(link).map(|()| files::remove_empty_parents(link, &self.0))
    }

    /// An earlier `init` may have left one, whose links would keep its packages from `prune`.
    pub fn remove_unused_mirror(&self) -> Result<()> {
        let is_used = |link: &PathBuf| {
            fs::read_link(link).is_ok_and(|target| target.starts_with(self.mirror()))
        };
        if self.mirror().exists() && !self.ours().iter().any(is_used) {
            self.remove(&self.mirror())
        } else {
            Ok(())
        }
    }

    pub fn clear(&self) -> Result<()> {
        self.replace_with(BTreeMap::new())?;
        files::remove(&self.private_dir())
    }

    /// Makes the mirror hold exactly `packages`.
    pub fn offer(&self, packages: &[Installed]) -> Result<()> {
        let mut wanted = BTreeMap::new();
        for found in packages {
            let Some(address) = found.package.name.as_provider() else {
                continue;
            };
            let relative = Path::new(address.host())
                .join(address.namespace())
                .join(address.name());
            let relative = relative
                .join(found.package.version.to_string())
                .join(found.package.platform.to_string());
            wanted.insert(self.mirror().join(&relative), found.folder());
        }
        self.check_inside(&self.mirror())?;
        files::create_folders(&self.mirror())?;
        self.replace_with(wanted)
    }

    /// Makes `wanted` the only links of ours. Those that are already right are not touched: a plan may be running.
    pub fn replace_with(&self, wanted: BTreeMap<PathBuf, PathBuf>) -> Result<()> {
        for (link, _) in self
            .all()
            .into_iter()
            .filter(|(link, target)| !wanted.contains_key(link) && self.is_ours(link, target))
        {
            files::remove(&link)?;
            // Terraform takes a version's empty folder for a broken package.
            let kept = [self.mirror(), self.flat_folder()]
                .into_iter()
                .find(|top| link.starts_with(top));
            files::remove_empty_parents(&link, kept.as_ref().unwrap_or(&self.0));
        }
        if cfg!(windows) && self.is_inside(&self.mirror()) && self.private_dir().exists() {
            // Copies cannot be told from their source, so they are all made anew.
            [self.mirror(), self.flat_folder()]
                .iter()
                .try_for_each(|folder| files::remove(folder))?;
            files::create_folders(&self.mirror())?;
        }
        for (link, target) in wanted {
            let is_right = || fs::read_link(&link).is_ok_and(|found| found == target);
            if is_right() {
                continue;
            }
            let folder = link.parent().unwrap_or(&self.0);
            self.check_inside(folder)?;
            files::create_folders(folder)?;
            files::remove(&link)?;
            // Another init of the same root may have been quicker.
            create(&target, &link)
                .or_else(|error| if is_right() { Ok(()) } else { Err(error) })
                .cannot("create the link", &link)?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn create(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A symbolic link needs a privilege that most users lack, and Go programs differ in whether they follow a junction.
/// So without that privilege the files are copied: a hard link would let Terraform write through it, unseen.
#[cfg(windows)]
fn create(target: &Path, link: &Path) -> io::Result<()> {
    if !target.is_dir() {
        return std::os::windows::fs::symlink_file(target, link)
            .or_else(|_| fs::copy(target, link).map(drop));
    }
    std::os::windows::fs::symlink_dir(target, link).or_else(|_| {
        fs::create_dir(link)?;
        fs::read_dir(target)?.try_for_each(|entry| {
            entry.and_then(|entry| create(&entry.path(), &link.join(entry.file_name())))
        })
    })
}
