//! A ready home for any platform, as a tar whose bytes depend only on what is in it.

mod programs;
mod tarball;

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use iacup_shims::error::IoContext;
use iacup_shims::home::{self, BIN, CONFIG, Installed, Product, Receipt};
use iacup_shims::platform::{Header, Platform};
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};
pub use programs::Programs;
pub use tarball::Prefix;
use tarball::Tarball;

use crate::files::{Replacement, slashed};
use crate::store::shims::{MANAGER, SHIM};
use crate::store::{marker_text, render_receipt};
use crate::verify::hashing;

pub struct Image {
    pub platform: Platform,
    pub prefix: Prefix,
    /// Every entry's time, in seconds since 1970.
    pub time: u64,
    pub programs: Programs,
    pub config: String,
    /// Sorted, and each once.
    pub packages: Vec<Installed>,
}

impl Image {
    /// The file appears whole, or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut replacement = Replacement::begin(path)?;
        self.write(replacement.file(), path)?;
        replacement.commit()
    }

    /// `name` is for messages.
    pub fn write(&self, output: impl Write, name: &Path) -> Result<()> {
        let mut tarball = Tarball::new(BufWriter::new(output), &self.prefix, self.time, name);
        tarball.add(home::MARKER, 0o644, marker_text().as_bytes())?;
        tarball.add(CONFIG, 0o644, self.config.as_bytes())?;

        let program = |name: &str| format!("{BIN}/{name}{}", self.platform.os.executable_suffix());
        tarball.add(&program(MANAGER), 0o755, &self.programs.manager)?;
        tarball.add(&program(SHIM), 0o755, &self.programs.shim)?;
        let mut tools = Tool::ALWAYS_SHIMMED.to_vec();
        tools.extend(self.packages.iter().filter_map(|installed| {
            if let Product::Tool(tool) = &installed.package.product { Some(tool.clone()) } else { None }
        }));
        tools.sort();
        tools.dedup();
        tools.iter().try_for_each(|tool| tarball.link(&program(tool.name()), &program(SHIM)))?;

        self.packages.iter().try_for_each(|installed| add_package(&mut tarball, installed))?;
        tarball.finish()
    }
}

/// The files are hashed again on their way in: the image will trust them as it finds them.
fn add_package(tarball: &mut Tarball<'_, impl Write>, installed: &Installed) -> Result<()> {
    let (package, receipt, folder) = (&installed.package, installed.receipt()?, installed.folder());
    let mut hashes = BTreeMap::new();
    for entry in ignore::WalkBuilder::new(&folder).standard_filters(false).sort_by_file_name(Ord::cmp).build() {
        let path = entry
            .map_err(|cause| Error::new(format!("cannot read {package}: {cause}")).help("run `iacup verify --repair`"))?
            .into_path();
        if !path.is_dir() {
            let name = slashed(path.strip_prefix(&folder).unwrap_or(&path));
            // Not from the file's mode, which a store on Windows does not have.
            let is_program = Header::read(&path).cannot("read", &path)? != Header::Other;
            let hash = tarball.add_file(
                &format!("{}/{name}", slashed(&package.folder())),
                if is_program { 0o555 } else { 0o444 },
                &path,
            )?;
            hashes.insert(name, hash);
        }
    }
    if hashing::of_tree(&hashes) != receipt.tree {
        return Err(Error::new(format!("the installed {package} differs from its receipt"))
            .help("run `iacup verify --repair`, and export again"));
    }
    // Where this machine happened to download it from is none of the image's business.
    tarball.add(
        &slashed(&package.receipt_file()),
        0o644,
        render_receipt(&Receipt { source: String::new(), ..receipt }).as_bytes(),
    )
}
