//! Gives Kustomize the remote bases of a full lock.
//!
//! Kustomize clones each remote base into a temporary folder with the `git` on its PATH. For one
//! build iacup stands in for that program, so locked bases come from the store, and neither Git nor
//! the base's history is needed.

use std::convert::Infallible;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::{Invocation, Launch, Syntax};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::Located;
use iacup_shims::settings::Settings;

use super::stand_in_git::{BASES, Bases};
use super::unlocked::{leave_to_tool, not_locked};
use crate::fetch::FetchOptions;
use crate::net::{Answer, Loopback};
use crate::ops::Services;
use crate::ops::exec::private_folder;
use crate::ops::exec::tool::run_as_child;
use crate::plan::{Kustomization, ModuleUse, WantedModules};
use crate::store::{Usage, remember_project};
use crate::sys::{Delay, child, files};

/// Runs Kustomize, and exits as it did. It returns only an error.
pub fn run(
    services: &Services,
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    located: &Located,
    mut launch: Launch,
) -> Result<Infallible> {
    let settings = &services.settings;
    let kustomization = invocation.kustomization(settings);
    let dir = kustomization.as_ref().unwrap_or(&invocation.dir);
    let Some(bases) = fetch_bases(services, reader, invocation, dir)? else {
        return Err(child::become_tool(&launch));
    };
    if let Located::Installed(kustomize) = located
        && kustomize.package.version.numbers() < [4, 0, 0]
    {
        let error = Error::new("Kustomize before 4.0 cannot be given the bases of a full lock");
        return Err(error.help("use a later one"));
    }
    remember_project(&services.store, dir, Usage::Alone);

    let folder = private_folder::create(settings, dir)?;
    let delay = Delay::begin();
    stand_in_for_git(settings, folder.path(), &bases, &mut launch)?;

    // Kustomize first asks for an `https://` base as a plain file, and would take an answer in
    // place of the locked content. Unless something else needs the network, a proxy that refuses
    // everything ends that at once.
    let proxy = if bases.is_all_locked && !runs_plugins(invocation) {
        redirect_to_proxy(&mut launch)
    } else {
        None
    };

    let run_and_exit = || {
        let status = run_as_child(settings, &launch, &delay)?;
        drop(folder);
        child::exit_as(status)
    };
    let Some(proxy) = &proxy else {
        return run_and_exit();
    };
    proxy
        .serve_during(|_| Answer::Refusal(404, "Not Found"), run_and_exit)
        .map_err(|cause| {
            Error::new(format!("cannot listen on 127.0.0.1: {cause}")).help("try again")
        })?
}

/// Fetches the locked bases of the kustomization in `dir`, and leaves the others to Kustomize.
/// Returns `None` if there is no base to serve.
fn fetch_bases(
    services: &Services,
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    dir: &Path,
) -> Result<Option<Bases>> {
    let lock = reader.lock(dir)?;
    let policy = reader.policy(dir)?.and(&reader.policy(&invocation.dir)?);
    let Kustomization { bases, others, .. } = Kustomization::read(&reader.files, dir);
    let bases: Vec<ModuleUse> = bases.into_iter().map(|base| base.under(&policy)).collect();

    let Some(full_lock) = lock.as_ref().and_then(|lock| lock.full.as_ref()) else {
        // Kustomize fetches the bases itself, and the policy holds for that too.
        for base in &bases {
            base.check_policy(None)?;
        }
        return Ok(None);
    };
    let mut wanted = WantedModules::default();
    wanted.add(&full_lock.modules, &bases);
    let fetched = wanted.fetch(&services.sources, FetchOptions::default());
    if let Some(error) = fetched.errors.first() {
        return Err(error.clone());
    }

    let is_all_locked = others.is_empty() && fetched.unlocked.is_empty() && !fetched.has_gaps;
    for (place, why) in others {
        leave_to_tool(services, reader, dir, why.at(place))?;
    }
    for base in &fetched.unlocked {
        let why = not_locked(&base.key).at(&base.location);
        leave_to_tool(services, reader, dir, why)?;
    }
    if fetched.has_gaps {
        let why = Error::new("a remote base uses something that iacup cannot lock")
            .help("`iacup status` names it");
        leave_to_tool(services, reader, dir, why)?;
    }

    if fetched.by_key.is_empty() {
        return Ok(None);
    }
    let modules = fetched
        .by_key
        .into_iter()
        .map(|(key, module)| (key, module.stored.clone()))
        .collect();
    Ok(Some(Bases {
        modules,
        is_all_locked,
    }))
}

/// Puts iacup as `git` into `folder` with the list of bases, and puts that folder first on PATH.
fn stand_in_for_git(
    settings: &Settings,
    folder: &Path,
    bases: &Bases,
    launch: &mut Launch,
) -> Result<()> {
    let Some(iacup) = &settings.executable else {
        return Err(Error::new("cannot tell where iacup is").help("mount /proc"));
    };
    private_folder::link_or_copy(iacup, &folder.join(format!("git{EXE_SUFFIX}")))?;
    let list = folder.join("bases.json");
    fs::write(&list, files::sorted_json(bases)?).cannot("write", &list)?;

    let users_path = settings.env.get("PATH").unwrap_or_default();
    let mut path = vec![folder.to_owned()];
    path.extend(std::env::split_paths(users_path));
    launch.set("PATH", std::env::join_paths(path).map_err(Error::new)?);
    launch.set(BASES, list);
    Ok(())
}

/// Whether a flag such as `--enable-helm` lets Kustomize run other programs.
fn runs_plugins(invocation: &Invocation) -> bool {
    let mut flags = Syntax::KUSTOMIZE.read(&invocation.arguments).flags();
    flags.any(|flag| flag.name.starts_with("enable-"))
}

/// Opens a port on loopback, if there is such an interface, and sends all of Kustomize's requests
/// there.
fn redirect_to_proxy(launch: &mut Launch) -> Option<Loopback> {
    let proxy = Loopback::bind().ok()?;
    launch.set("HTTPS_PROXY", proxy.origin());
    launch.set("HTTP_PROXY", proxy.origin());
    launch.unset("NO_PROXY");
    launch.unset("no_proxy");
    Some(proxy)
}
