//! `iacup list`.

use iacup_shims::Result;
use iacup_shims::home::{Assurance, Installed, Product};
use iacup_shims::pins::Search;
use iacup_shims::version::Version;
use serde_json::{Value, json};

use crate::cli::{List, Spec};
use crate::manager::Manager;
use crate::project::Survey;
use crate::terminal::{Table, print, print_json};

pub fn run(manager: &Manager, arguments: &List, json: bool) -> Result<()> {
    let spec = arguments.spec.as_ref().map(|spec| Spec::parse(spec, &manager.context.config)).transpose()?;
    if let (Some(spec), true) = (&spec, arguments.remote) {
        return list_published(manager, spec, json);
    }
    let builds = installed(manager, spec.as_ref());
    if json {
        return print_json(&json!({ "packages": builds.iter().map(describe).collect::<Vec<_>>() }));
    }
    let mut table = Table::new(&["NAME", "VERSION", "PLATFORM", "VERIFIED BY"]);
    for build in &builds {
        let verified = build.receipt().map_or("(its receipt cannot be read)", |receipt| in_words(receipt.assurance));
        let package = &build.package;
        table.row([
            package.product.to_string(),
            package.version.to_string(),
            package.platform.to_string(),
            verified.to_owned(),
        ]);
    }
    if table.is_empty() {
        manager.terminal.step("nothing is installed");
        return Ok(());
    }
    print(table.render())
}

/// The installed builds that `spec` matches, or all of them.
pub fn installed(manager: &Manager, spec: Option<&Spec>) -> Vec<Installed> {
    let home = &manager.context.home;
    let builds = home.products().into_iter().flat_map(|product| home.builds(&product));
    builds
        .filter(|build| spec.is_none_or(|spec| spec.matches(&build.package.product, &build.package.version)))
        .collect()
}

fn list_published(manager: &Manager, spec: &Spec, json: bool) -> Result<()> {
    let (product, published): (Product, Vec<Version>) = match spec {
        Spec::Tool(tool, _) => {
            (Product::Tool(tool.clone()), manager.published_versions(tool)?.iter().cloned().collect())
        }
        Spec::Provider(source, _) => {
            let engine = Survey::here(&Search::new(&manager.context)).engine;
            let address = source.for_engine(&engine);
            let versions = manager.provider_versions(&address, &engine)?.keys().cloned().collect();
            (Product::Provider(address), versions)
        }
    };
    let versions: Vec<&Version> = published.iter().filter(|version| spec.matches(&product, version)).collect();
    if json {
        return print_json(&json!({ "name": product.to_string(), "versions": versions }));
    }
    print(versions.iter().map(|version| format!("{version}\n")).collect::<String>())
}

pub fn in_words(assurance: Assurance) -> &'static str {
    match assurance {
        Assurance::Signed => "signature",
        Assurance::MirrorKey => "the mirror's signature",
        Assurance::GivenHash => "a given hash",
        Assurance::SignedWithoutVersion => "signature, which does not cover the version number",
        Assurance::RegistryKey => "the registry's own key: as trustworthy as the registry",
        Assurance::Checksum => "unsigned checksum: as trustworthy as its source",
    }
}

/// A package as every JSON report gives it.
pub fn describe(installed: &Installed) -> Value {
    let (package, receipt) = (&installed.package, installed.receipt().ok());
    json!({
        "kind": package.product.kind(),
        "name": package.product.to_string(),
        "version": package.version,
        "platform": package.platform,
        "path": installed.path().to_string_lossy(),
        "sha256": receipt.as_ref().map(|receipt| receipt.sha256),
        "verified": receipt.as_ref().map(|receipt| receipt.assurance.name()),
        "signer": receipt.as_ref().and_then(|receipt| receipt.signer.as_ref()),
        "source": receipt.as_ref().map(|receipt| &receipt.source),
    })
}
