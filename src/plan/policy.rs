//! Holds to the policy what `select` never sees: the modules that a tool would fetch for itself, and a request that is
//! about to be written down.

use std::path::Path;

use iacup_shims::base::{Environment, Error, ErrorKind, Files, Result, shown};
use iacup_shims::model::{PackageName, Tool};
use iacup_shims::project::{Call, ModuleGap, RequiredProviders, Unit};
use iacup_shims::resolve::{Dependency, check_may_use_path};
use iacup_shims::settings::{Policy, Subject};

use super::{Kustomization, Prefer, Root, RootKind, UsedModule, choose_version};
use crate::fetch::{WantedPackage, check_module, find_artifact, used_at};
use crate::sources::{RemoteModule, Sources};

/// A `module` block. One with a computed `source` can be checked only once the engine has fetched it.
fn check_call(policy: &Policy, call: &Call, engine: &Tool) -> Result<()> {
    let key = call
        .source
        .as_ref()
        .and_then(|source| RemoteModule::key_of_any(source, engine));
    let exact = call.exact_version().map(|version| version.to_string());
    key.map_or(Ok(()), |key| {
        check_module(policy, &key, exact.as_deref(), &used_at(&call.location))
    })
}

/// What the policy forbids among the calls and providers of some code, whatever version is chosen.
pub fn breaches_in_code(
    policy: &Policy,
    required: &RequiredProviders,
    engine: &Tool,
    dir: &Path,
) -> Vec<Error> {
    let of_calls = required
        .remote_calls
        .iter()
        .map(|call| check_call(policy, call, engine));
    let of_providers = required.providers.iter().map(|(address, provider)| {
        let place = provider.0.first().map_or_else(
            || format!("the module in {}", shown(dir)),
            |(_, at)| at.to_string(),
        );
        let subject = Subject::package(
            &PackageName::Provider(address.clone()),
            provider.combined().exact(),
        );
        policy.check(&subject, &format!("required by {place}"))
    });
    of_calls
        .chain(of_providers)
        .filter_map(Result::err)
        .collect()
}

/// What terragrunt would download for a `source`.
pub fn check_unit_source(
    policy: &Policy,
    source: &str,
    engine: &Tool,
    env: &Environment,
    place: &str,
) -> Result<()> {
    let (key, version) = match RemoteModule::of_unit(source, engine, env) {
        Ok(module) => (
            Some(module.key()),
            module.exact_version().map(|version| version.to_string()),
        ),
        Err(_) => (RemoteModule::key_of_any(source, engine), None),
    };
    key.map_or(Ok(()), |key| {
        check_module(policy, &key, version.as_deref(), &place)
    })
}

/// The `source` of the terragrunt unit in `dir`, if there is one.
pub fn check_unit(
    files: &Files,
    policy: &Policy,
    dir: &Path,
    engine: &Tool,
    env: &Environment,
) -> Result<()> {
    if !policy.limits_addresses() {
        return Ok(());
    }
    let unknown = |what: String| policy.check_unknown_source(&what);
    let unreadable = |cause: Error| {
        unknown(format!("the unit in {}", shown(dir))).map_err(|it| it.note(cause.message()))
    };
    let unit = match Unit::read(files, dir, engine, env) {
        Ok(Some(unit)) => unit,
        other => return other.map(drop).or_else(unreadable),
    };
    if let Some((source, location)) = unit.remote_source() {
        return check_unit_source(policy, &source, engine, env, &used_at(&location));
    }
    let check = |gap: &ModuleGap| match gap {
        ModuleGap::NotEvaluated(what @ ("source" | "include"), place) => {
            unknown(format!("the `{what}` at {place}"))
        }
        _ => Ok(()),
    };
    unit.module(engine)
        .map_or_else(unreadable, |(_, gaps)| gaps.iter().try_for_each(check))
}

/// Everything in `root` that its policy forbids, as far as that can be told without the network.
pub fn breaches_of(sources: &Sources, root: &Root) -> Vec<Error> {
    let (settings, policy) = (&sources.settings, &root.policy);
    let providers = root
        .providers(&root.engine_offline(settings))
        .unwrap_or_default();
    let of_package = |dependency: &Dependency| {
        let installed = super::find_installed(settings, dependency, root.target)?;
        installed.map_or(Ok(()), |installed| dependency.check_installed(&installed))
    };
    let mut outcomes = Vec::from_iter(
        providers
            .iter()
            .chain(&root.rulesets.dependencies)
            .map(of_package),
    );
    for UsedModule { used, locked } in root
        .modules(&settings.env)
        .ok()
        .flatten()
        .iter()
        .flat_map(|it| &it.modules)
    {
        outcomes.push(used.check_policy(locked.as_ref().map(|(entry, _)| entry)));
    }
    for base in Kustomization::read(&root.files, &root.path).bases {
        outcomes.push(check_module(
            policy,
            &base.key,
            None,
            &used_at(&base.location),
        ));
    }
    if root.kind == RootKind::Unit {
        outcomes.push(check_unit(
            &root.files,
            policy,
            &root.path,
            &root.engine,
            &settings.env,
        ));
    }
    let required = root.required_providers(&settings.env);
    let in_code = required
        .into_iter()
        .flat_map(|required| breaches_in_code(policy, required, &root.engine, &root.path));
    let mut breaches = Vec::from_iter(outcomes.into_iter().filter_map(Result::err).chain(in_code));
    breaches.retain(|error| error.kind() == ErrorKind::Denied);
    breaches
}

/// Refuses to pin a request that the policy leaves no release for. The source is asked only if a rule needs that.
pub fn check_request(sources: &Sources, dependency: &Dependency) -> Result<()> {
    let (Dependency { policy, pin, .. }, settings) = (dependency, &sources.settings);
    if pin.request.is_system() {
        return check_may_use_path(dependency);
    }
    dependency.check_policy(pin.request.exact())?;
    let subject = dependency.subject(None);
    let may_be_held_back = pin.request.is_floating() && policy.minimum_age(&subject).is_some();
    if policy.rule_naming(&subject).is_none()
        && policy.limits_of(&subject).is_empty()
        && !may_be_held_back
    {
        return Ok(());
    }
    let checked = choose_version(sources, dependency, Prefer::Installed(Some(settings.host)))
        .and_then(|version| {
            let installed = dependency.installed(&settings.home, &version, settings.host)?;
            if !dependency.requires_signature(&version)
                || installed.is_some_and(|it| dependency.check_installed(&it).is_ok())
            {
                return Ok(());
            }
            find_artifact(
                sources,
                &WantedPackage::new(dependency, version, settings.host),
                None,
            )
            .map(drop)
        });
    match checked {
        // A pin can be written with no network. The shim checks it again before anything runs.
        Err(error) if error.kind() != ErrorKind::Denied => {
            sources.terminal.warn(format!(
                "cannot tell yet whether the policy allows it: {}",
                error.message()
            ));
            Ok(())
        }
        checked => checked,
    }
}
