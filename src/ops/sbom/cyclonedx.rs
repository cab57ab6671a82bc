//! A bill of materials as CycloneDX 1.7. It has no serial number and no time, and all in it is sorted, so the same
//! contents give the same bytes.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::Result;
use iacup_shims::model::Version;
use serde_json::{Value, json};

use super::component::Component;
use crate::sys::files;

/// The `bom-ref` of what the document is about.
const WHOLE: &str = "whole";

#[derive(Default)]
pub struct Bill {
    /// By `bom-ref`.
    components: BTreeMap<String, Component>,
    /// What each root uses, by its path from the top.
    roots: BTreeMap<String, BTreeSet<String>>,
    /// The same, of what is missing in each.
    gaps: BTreeMap<String, BTreeSet<String>>,
}

impl Bill {
    /// Returns its `bom-ref`. Locks that disagree about a build's hash each get a component.
    pub fn add(&mut self, component: Component) -> String {
        let mut reference = component.reference();
        if let Some(hash) = component.sha256
            && self
                .components
                .get(&reference)
                .is_some_and(|other| other.sha256 != component.sha256)
        {
            reference += &format!("/{hash}");
        }
        self.components
            .entry(reference.clone())
            .or_insert(component);
        reference
    }

    pub fn add_root(&mut self, path: String, components: Vec<Component>) {
        let references =
            Vec::from_iter(components.into_iter().map(|component| self.add(component)));
        self.roots.entry(path).or_default().extend(references);
    }

    pub fn add_gap(&mut self, path: String, what: String) {
        self.gaps.entry(path).or_default().insert(what);
    }

    pub fn count(&self) -> usize {
        self.components.len()
    }

    /// `name` says what it is the bill of.
    pub fn render(&self, name: &str) -> Result<String> {
        let of_root = |path: &String| format!("root:{path}");
        let depends =
            |reference: &str, on: Vec<String>| json!({ "ref": reference, "dependsOn": on });
        let direct = match self.roots.is_empty() {
            true => self.components.keys().cloned().collect(),
            false => self.roots.keys().map(of_root).collect(),
        };
        let mut dependencies = vec![depends(WHOLE, direct)];
        dependencies.extend(
            self.roots
                .iter()
                .map(|(path, used)| depends(&of_root(path), Vec::from_iter(used.clone()))),
        );
        let root = |path: &String| json!({ "type": "application", "bom-ref": of_root(path), "name": path });
        let gaps = self.gaps.iter().flat_map(|(path, gaps)| {
            gaps.iter()
                .map(move |what| ("gap", format!("{path}: {what}")))
        });
        let whole = json!({
            "type": "application",
            "bom-ref": WHOLE,
            "name": name,
            "components": Vec::from_iter(self.roots.keys().map(root)),
        });
        let aggregate = if self.gaps.is_empty() {
            "complete"
        } else {
            "incomplete"
        };
        files::sorted_json(&json!({
            "$schema": "http://cyclonedx.org/schema/bom-1.7.schema.json",
            "bomFormat": "CycloneDX",
            "specVersion": "1.7",
            "version": 1,
            "metadata": without_empty(json!({
                "tools": { "components": [{ "type": "application", "name": "iacup", "version": Version::of_iacup() }] },
                "component": without_empty(whole),
                "properties": properties(gaps),
            })),
            "components": Vec::from_iter(self.components.iter().map(|(reference, it)| component(reference, it))),
            "dependencies": dependencies,
            "compositions": [{ "aggregate": aggregate, "dependencies": [WHOLE] }],
        }))
    }
}

fn component(reference: &str, component: &Component) -> Value {
    let Component {
        kind,
        name,
        version,
        sha256,
        download,
        registry,
        repository,
        ..
    } = component;
    let links = [
        ("distribution", download),
        ("distribution", registry),
        ("vcs", repository),
    ];
    let links = links
        .into_iter()
        .filter_map(|(kind, url)| Some(json!({ "type": kind, "url": url.as_ref()? })));
    without_empty(json!({
        "type": if matches!(*kind, "tool" | "iacup") { "application" } else { "library" },
        "bom-ref": reference,
        "name": name,
        "version": version,
        "purl": component.package_url(),
        "hashes": Vec::from_iter(sha256.map(|hash| json!({ "alg": "SHA-256", "content": hash }))),
        "externalReferences": Vec::from_iter(links),
        "properties": properties([("kind", kind.to_string())].into_iter().chain(component.properties.clone())),
    }))
}

fn properties(all: impl Iterator<Item = (&'static str, String)>) -> Vec<Value> {
    all.map(|(name, value)| json!({ "name": format!("iacup:{name}"), "value": value }))
        .collect()
}

fn without_empty(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
        });
    }
    object
}
