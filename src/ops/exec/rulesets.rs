//! Gives tflint its rulesets from the store, so that it needs neither `--init` nor a network.
//!
//! For one call, `TFLINT_PLUGIN_DIR` names a temporary folder of links. Where tflint must keep to a plugin folder of its
//! own, `--init` copies the rulesets there, as tflint would, and every other call checks those copies.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result, shown};
use iacup_shims::launch::{Invocation, Launch};
use iacup_shims::model::{Installed, RulesetAddress};
use iacup_shims::project::{ProjectReader, RulesetBlock, TflintConfig};
use iacup_shims::settings::Settings;
use walkdir::WalkDir;

use super::on_demand::private_folder;
use crate::fetch::{FetchOptions, WantedPackage, fetch_package};
use crate::ops::{Services, install};
use crate::plan::ruleset_dependency;
use crate::store::{Usage, remember_project};
use crate::sys::{Delay, child, files};
use crate::trust::hashing;

const PLUGIN_DIR: &str = "TFLINT_PLUGIN_DIR";

struct Call<'a> {
    services: &'a Services,
    reader: &'a ProjectReader<'a>,
    invocation: &'a Invocation,
    is_shim: bool,
}

/// What tflint will look for.
#[derive(Default)]
struct Wanted {
    /// By the plugin folder that tflint would use, and the path in it.
    rulesets: BTreeMap<(PathBuf, PathBuf), Installed>,
    /// It needs something in those folders that iacup does not supply, or `plugin_dir` overrides the variable.
    keeps_own_folders: bool,
}

/// Returns only if tflint could not be started.
pub fn run<'a>(
    services: &'a Services,
    reader: &'a ProjectReader<'a>,
    invocation: &'a Invocation,
    is_shim: bool,
    mut launch: Launch,
) -> Result<Infallible> {
    let (call, mut wanted) = (
        Call {
            services,
            reader,
            invocation,
            is_shim,
        },
        Wanted::default(),
    );
    working_directories(invocation)
        .iter()
        .try_for_each(|dir| call.add(dir, &mut wanted))?;
    if wanted.keeps_own_folders || wanted.rulesets.is_empty() {
        for ((folder, path), installed) in &wanted.rulesets {
            keep_copy(
                installed,
                &folder.join(path),
                invocation.has_flag(&["--init"]),
            )?;
        }
        return Err(child::become_tool(&launch));
    }
    let (folder, delay) = (
        private_folder(&services.settings, &invocation.dir)?,
        Delay::begin(),
    );
    for ((_, path), installed) in &wanted.rulesets {
        let (stored, link) = (installed.path(), folder.path().join(path));
        if !link.exists() {
            files::link(&stored, &link)
                .or_else(|_| fs::copy(&stored, &link).map(drop).cannot("write", &link))?;
        }
    }
    launch.set(PLUGIN_DIR, folder.path());
    let ended = child::run(
        &mut launch.command(),
        services.settings.executable.as_deref(),
        &delay,
    )
    .map_err(|cause| launch.cannot_start(&cause))?;
    drop(folder);
    child::exit_as(ended.status)
}

/// With `--recursive`, tflint works in every directory that is not hidden. It reports one that it cannot list.
fn working_directories(invocation: &Invocation) -> Vec<PathBuf> {
    let depth = if invocation.has_flag(&["--recursive"]) {
        usize::MAX
    } else {
        0
    };
    let walk = WalkDir::new(&invocation.dir)
        .max_depth(depth)
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0
                || (entry.file_type().is_dir()
                    && !entry.file_name().as_encoded_bytes().starts_with(b"."))
        });
    walk.flatten().map(walkdir::DirEntry::into_path).collect()
}

/// Where tflint, working in `dir`, looks for plugins when iacup does not step in.
fn own_folder(Settings { env, .. }: &Settings, dir: &Path, config: &TflintConfig) -> PathBuf {
    const LOCAL: &str = ".tflint.d/plugins";
    match (&config.plugin_dir, env.path(PLUGIN_DIR)) {
        (Some(written), _) => env.expand(written, dir),
        (None, Some(variable)) => dir.join(variable),
        (None, None) if dir.join(LOCAL).exists() => dir.join(LOCAL),
        (None, None) => env.expand(Path::new("~").join(LOCAL), dir),
    }
}

fn has_plugins_installed_by_hand(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(RulesetAddress::PREFIX.as_bytes())
    })
}

/// The path of a ruleset in a plugin folder.
fn path_of(block: &RulesetBlock, settings: &Settings) -> PathBuf {
    let folder =
        PathBuf::from_iter(block.address.source().split('/')).join(block.version.to_string());
    folder.join(block.address.executable_name(settings.host.os))
}

impl Call<'_> {
    /// Adds what tflint will load while it works in `dir`.
    fn add(&self, dir: &Path, wanted: &mut Wanted) -> Result<()> {
        let settings = &self.services.settings;
        let files = &self.reader.files;
        let named = self
            .invocation
            .option(&["config", "c"])
            .or(settings.env.get("TFLINT_CONFIG_FILE"));
        let Some(file) = named
            .map(|name| dir.join(name))
            .or_else(|| TflintConfig::file_in(files, dir))
        else {
            // The user's own configuration is no part of the repository.
            wanted.keeps_own_folders |= settings
                .env
                .user_folder()
                .is_some_and(|user| TflintConfig::file_in(files, &user).is_some());
            return Ok(());
        };
        // tflint reports a file that is not there.
        if !file.exists() {
            return Ok(());
        }
        let config = TflintConfig::read(files, &file)?;
        let folder = own_folder(settings, dir, &config);
        wanted.keeps_own_folders |=
            config.plugin_dir.is_some() || has_plugins_installed_by_hand(&folder);
        for (place, why) in &config.unsupported {
            self.reader
                .policy(dir)?
                .check_unknown_source(&format!("the ruleset at {place}"))
                .map_err(|error| error.note(why.message()))?;
            self.leave_to_tflint(why.clone().at(place), wanted)?;
        }
        for block in &config.rulesets {
            let path = path_of(block, settings);
            let ruleset = WantedPackage::new(
                &ruleset_dependency(self.reader, dir, block)?,
                block.version.clone(),
                settings.host,
            );
            let (dependency, version) = (&ruleset.dependency, &block.version);
            // The policy also covers a ruleset that is left to tflint, and so is never fetched.
            dependency.check_policy(Some(version))?;
            let must_be_ours = settings.config.locked || dependency.requires_signature(version);
            let is_stored = dependency
                .installed(&settings.home, version, settings.host)?
                .is_some();
            let is_locked = dependency.own_entry().is_some();
            if !is_stored && !is_locked && !must_be_ours && folder.join(&path).is_file() {
                // tflint has installed it already, and no lock says what it must be.
                wanted.keeps_own_folders = true;
                continue;
            }
            if self.is_shim && !is_stored {
                install::check_auto_install(settings, dependency, Some(version))?;
            }
            match fetch_package(&self.services.sources, &ruleset, FetchOptions::default()) {
                Ok(outcome) => {
                    if outcome.is_new {
                        remember_project(&self.services.store, dir, Usage::Alone);
                    }
                    wanted
                        .rulesets
                        .insert((folder.clone(), path), outcome.installed);
                }
                // tflint can read a private repository, through GitHub's API.
                Err(error)
                    if error.is_unavailable()
                        && !is_locked
                        && !must_be_ours
                        && self.invocation.has_flag(&["--init"]) =>
                {
                    self.leave_to_tflint(error, wanted)?
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Fails where tflint must not fetch a ruleset itself.
    fn leave_to_tflint(&self, why: Error, wanted: &mut Wanted) -> Result<()> {
        let Services {
            settings,
            network,
            terminal,
            ..
        } = self.services;
        let is_restricted = network.has_mirror() || settings.config.offline;
        if settings.config.locked || (is_restricted && self.invocation.has_flag(&["--init"])) {
            return Err(why);
        }
        terminal.warn_with_help(&why);
        wanted.keeps_own_folders = true;
        Ok(())
    }
}

/// Makes sure that the file at `copy`, if there is one, is the verified ruleset.
fn keep_copy(installed: &Installed, copy: &Path, is_init: bool) -> Result<()> {
    let stored = installed.path();
    let hash = |path: &Path| hashing::of_file(path).cannot("read", path);
    let is_there = copy.is_file();
    if (is_there && hash(copy)? == hash(&stored)?) || (!is_there && !is_init) {
        return Ok(());
    }
    if !is_init {
        return Err(Error::untrusted(format!(
            "{} is not the verified {}",
            shown(copy),
            installed.package
        ))
        .help("run `tflint --init`, which replaces it"));
    }
    let folder = copy.parent().unwrap_or(copy);
    files::create_folders(folder)?;
    let mut replacement = files::Replacement::begin_over_link(copy)?;
    io::copy(
        &mut File::open(&stored).cannot("read", &stored)?,
        replacement.file(),
    )
    .cannot("write", copy)?;
    replacement
        .set_mode(0o755)
        .and_then(|()| replacement.commit())
}
