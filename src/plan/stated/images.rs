//! Container images of the tools, in Dockerfiles and in the pipelines of CI systems other than GitHub's.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use iacup_shims::base::{Limit, Location, Result, TextFile};
use iacup_shims::model::{Arch, Os, Platform};
use regex_lite::{Captures, Regex};

use super::{StatementKind, Statements, at, has_stem, is_yaml, read_yaml};
use crate::plan::discover;
use crate::plan::yaml::Yaml;

/// How each image's name ends, in any registry, and the tool whose version its tag is.
const IMAGES: [(&str, &str); 13] = [
    ("hashicorp/terraform", "terraform"),
    ("alpine/terragrunt", "terraform"),
    ("opentofu/opentofu", "tofu"),
    ("kustomize/kustomize", "kustomize"),
    ("hashicorp/packer", "packer"),
    ("terraform-linters/tflint", "tflint"),
    ("terraform-docs/terraform-docs", "terraform-docs"),
    ("alpine/helm", "helm"),
    ("bitnami/kubectl", "kubectl"),
    ("getsops/sops", "sops"),
    ("aquasec/trivy", "trivy"),
    ("aquasecurity/trivy", "trivy"),
    ("openpolicyagent/conftest", "conftest"),
];
const PIPELINES: [&str; 9] = [
    ".gitlab-ci",
    "bitbucket-pipelines",
    "azure-pipelines",
    "cloudbuild",
    ".drone",
    ".woodpecker",
    "docker-compose",
    "compose",
    "docker-compose.ci",
];
const PIPELINE_FOLDERS: [&str; 4] = [".circleci", ".gitlab", ".buildkite", ".woodpecker"];

/// Values by name, each with its line.
type Variables = BTreeMap<String, (String, usize)>;

pub fn is_pipeline(path: &Path) -> bool {
    let is_in_folder = PIPELINE_FOLDERS
        .iter()
        .any(|folder| path.starts_with(folder));
    is_yaml(path)
        && (has_stem(path, &PIPELINES)
            || is_in_folder
            || path.to_string_lossy().ends_with(".gitlab-ci.yml"))
}

pub fn is_dockerfile(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    name.split('.')
        .any(|part| part == "dockerfile" || part == "containerfile")
        && !name.ends_with(".dockerignore")
}

/// Returns whether `image` is one of a tool.
pub fn add(found: &mut Statements<'_>, image: &str, location: Location, scope: &Path) -> bool {
    let image = image
        .trim_start_matches("docker://")
        .split('@')
        .next()
        .unwrap_or_default();
    let Some((name, tag)) = image.rsplit_once(':') else {
        return false;
    };
    let is_its = |known: &str| {
        name.strip_suffix(known)
            .is_some_and(|start| start.is_empty() || start.ends_with('/'))
    };
    let Some((_, tool)) = IMAGES.iter().find(|(known, _)| is_its(known)) else {
        return false;
    };
    let version = ["-amd64", "-arm64", "-minimal", "-alpine"]
        .iter()
        .fold(tag, |tag, variant| tag.trim_end_matches(variant));
    found.add(tool, version, location, StatementKind::Image, scope);
    true
}

/// `text` with `$NAME`, `${NAME}` and `${NAME:-default}` filled in where they are known, and the line of its last variable.
fn filled(text: &str, mut line: usize, variables: &Variables) -> (String, usize) {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)(?::?-([^}]*))?\}|(\w+))").expect("it is valid"));
    let text = VARIABLE.replace_all(text, |found: &Captures<'_>| {
        match found
            .get(1)
            .or(found.get(3))
            .and_then(|name| variables.get(name.as_str()))
        {
            Some((value, written_at)) => {
                line = *written_at;
                value.clone()
            }
            None => found
                .get(2)
                .map_or(&found[0], |default| default.as_str())
                .to_owned(),
        }
    });
    (text.into_owned(), line)
}

/// An image is for the code beside it, or else for the code of the nearest folder above it that has any.
fn scope_of<'a>(found: &Statements<'a>, path: &'a Path) -> &'a Path {
    let mut folders = path.ancestors().skip(1).take_while(|dir| *dir != found.top);
    folders
        .find(|dir| discover::has_code(&found.files, &found.git, &found.settings.env, dir))
        .unwrap_or(found.top)
}

pub fn read_dockerfile(found: &mut Statements<'_>, path: &Path) -> Result<()> {
    let (file, mut variables) = (TextFile::read(path, Limit::PIN)?, Variables::new());
    for (line, text) in (1..).zip(file.text.lines()) {
        let mut words = text.split_whitespace();
        let instruction = words.next().unwrap_or_default().to_ascii_uppercase();
        for word in words {
            let image = match (instruction.as_str(), word.split_once('=')) {
                ("ARG", Some((name, value))) => {
                    variables.insert(
                        name.to_owned(),
                        filled(value.trim_matches(['"', '\'']), line, &variables),
                    );
                    continue;
                }
                ("FROM", None) => word,
                ("COPY", Some(("--from", image))) => image,
                _ => continue,
            };
            let (image, line) = filled(image, line, &variables);
            // Finding the scope takes a walk, which most Dockerfiles are not worth.
            if IMAGES.iter().any(|(name, _)| image.contains(name)) {
                let scope = scope_of(found, path).to_owned();
                add(found, &image, at(path, line), &scope);
            }
        }
    }
    Ok(())
}

pub fn read_pipeline(found: &mut Statements<'_>, path: &Path) -> Result<()> {
    let with_variables = |mut variables: Variables, node: &Yaml| {
        for (name, value) in ["variables", "substitutions", "env"]
            .iter()
            .flat_map(|key| node.members_at(key))
        {
            let text = value
                .text()
                .or(value.text_at("value"))
                .map(|text| filled(text, value.line, &variables));
            variables.extend(text.map(|text| (name.to_owned(), text)));
        }
        variables
    };
    for document in read_yaml(path)? {
        let shared = with_variables(Variables::new(), &document);
        for (key, job) in document.members() {
            let variables = with_variables(shared.clone(), job);
            for (below, text, line) in job.texts() {
                let names_image = format!("{key}.{below}")
                    .trim_end_matches('.')
                    .rsplit('.')
                    .take(2)
                    .enumerate()
                    .any(|(index, key)| {
                        matches!(key, "image" | "container") || (index == 0 && key == "name")
                    });
                let (image, line) = filled(text, line, &variables);
                if names_image && IMAGES.iter().any(|(name, _)| image.contains(name)) {
                    let scope = scope_of(found, path).to_owned();
                    let is_tools = add(found, &image, at(path, line), &scope);
                    found
                        .platforms
                        .extend(is_tools.then_some(Platform::new(Os::Linux, Arch::Amd64)));
                }
            }
        }
    }
    Ok(())
}
