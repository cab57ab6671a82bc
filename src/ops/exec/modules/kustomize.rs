//! Kustomize clones each remote base into a temporary folder with the `git` on its PATH. For one build iacup stands in
//! for that program, so locked bases come from the store, and neither Git nor the base's history is needed.

use std::convert::Infallible;
use std::env::consts::EXE_SUFFIX;
use std::fs;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::{Invocation, Launch};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::Located;

use super::stand_in_git::{BASES, Bases};
use super::{leave_to_tool, not_locked};
use crate::fetch::FetchOptions;
use crate::net::{Answer, Loopback};
use crate::ops::Services;
use crate::ops::exec::on_demand::private_folder;
use crate::plan::{Kustomization, WantedModules};
use crate::store::{Usage, remember_project};
use crate::sys::{Delay, child, files};

/// Returns only if Kustomize could not be started.
pub fn run(
    services: &Services,
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    choice: &Located,
    mut launch: Launch,
) -> Result<Infallible> {
    let Services {
        settings,
        sources,
        store,
        ..
    } = services;
    let dir = invocation
        .kustomization(settings)
        .unwrap_or(invocation.dir.clone());
    let (lock, policy) = (
        reader.lock(&dir)?,
        reader.policy(&dir)?.and(&reader.policy(&invocation.dir)?),
    );
    let Kustomization { bases, others, .. } = Kustomization::read(&reader.files, &dir);
    let mut wanted = WantedModules::default();
    let bases = Vec::from_iter(bases.into_iter().map(|base| base.under(&policy)));
    bases.iter().try_for_each(|base| base.check_policy(None))?;
    let Some(lock) = lock.and_then(|lock| Some(lock.full.as_ref()?.modules.clone())) else {
        return Err(child::become_tool(&launch));
    };
    wanted.add(&lock, &bases);
    let found = wanted.fetch(sources, FetchOptions::default());
    found.errors.first().cloned().map_or(Ok(()), Err)?;
    let is_all_locked = others.is_empty() && found.unlocked.is_empty() && !found.has_gaps;
    for (place, why) in others.into_iter().chain(
        found
            .unlocked
            .iter()
            .map(|used| (used.location.clone(), not_locked(&used.key))),
    ) {
        leave_to_tool(services, reader, &dir, why.at(place))?;
    }
    if found.has_gaps {
        let why = Error::new("a remote base uses something that iacup cannot lock")
            .help("`iacup status` names it");
        leave_to_tool(services, reader, &dir, why)?;
    }
    if found.by_key.is_empty() {
        return Err(child::become_tool(&launch));
    }
    if matches!(choice, Located::Installed(installed) if installed.package.version.numbers() < [4, 0, 0])
    {
        return Err(
            Error::new("Kustomize before 4.0 cannot be given the bases of a full lock")
                .help("use a later one"),
        );
    }
    remember_project(store, &dir, Usage::Alone);

    let (folder, delay) = (private_folder(settings, &dir)?, Delay::begin());
    let iacup = settings
        .executable
        .as_ref()
        .ok_or_else(|| Error::new("cannot tell where iacup is").help("mount /proc"))?;
    let (git, list) = (
        folder.path().join(format!("git{EXE_SUFFIX}")),
        folder.path().join("bases.json"),
    );
    files::link(iacup, &git).or_else(|_| fs::copy(iacup, &git).map(drop).cannot("write", &git))?;
    let modules = found
        .by_key
        .iter()
        .map(|(key, module)| (key.clone(), module.stored.clone()))
        .collect();
    fs::write(
        &list,
        files::sorted_json(&Bases {
            modules,
            is_all_locked,
        })?,
    )
    .cannot("write", &list)?;
    let path = std::env::split_paths(settings.env.get("PATH").unwrap_or_default());
    launch.set(
        "PATH",
        std::env::join_paths([folder.path().to_owned()].into_iter().chain(path))
            .map_err(Error::new)?,
    );
    launch.set(BASES, list);

    // Kustomize first asks for an `https://` base as a plain file, and would take an answer in place of the locked
    // content. Unless something else needs the network, a proxy that refuses everything ends that at once.
    let runs_plugins = invocation
        .arguments
        .iter()
        .any(|word| word.as_encoded_bytes().starts_with(b"--enable-"));
    let proxy = (is_all_locked && !runs_plugins)
        .then(Loopback::bind)
        .and_then(Result::ok);
    for (name, proxy) in ["HTTPS_PROXY", "HTTP_PROXY"]
        .into_iter()
        .filter_map(|name| Some((name, proxy.as_ref()?)))
    {
        launch.set(name, proxy.origin());
        launch
            .variables
            .extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), None)));
    }
    let work = || {
        let ended = child::run(&mut launch.command(), Some(iacup), &delay)
            .map_err(|cause| launch.cannot_start(&cause))?;
        drop(folder);
        child::exit_as(ended.status)
    };
    let Some(proxy) = &proxy else { return work() };
    let failed =
        |cause| Error::new(format!("cannot listen on 127.0.0.1: {cause}")).help("try again");
    proxy
        .serve_during(|_| Answer::Refusal(404, "Not Found"), work)
        .map_err(failed)?
}
