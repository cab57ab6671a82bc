//! Whether the shims are what a command name finds.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use iacup_shims::base::real_path;
use iacup_shims::model::Tool;
use iacup_shims::resolve::{is_shim, programs_on_path};
use iacup_shims::settings::Settings;

use super::{Check, Finding};
use crate::store::tools_in_use;

/// A name in the paths of another manager's shims, and that manager.
const MANAGERS: [(&str, &str); 11] = [
    ("tfenv", "tfenv"),
    ("tofuenv", "tofuenv"),
    ("tgenv", "tgenv"),
    ("tenv", "tenv"),
    ("asdf", "asdf"),
    ("mise", "mise"),
    ("rtx", "mise"),
    ("aquaproj-aqua", "aqua"),
    ("aqua-proxy", "aqua"),
    ("terraform.versions", "tfswitch"),
    ("terragrunt.versions", "tgswitch"),
];

pub fn examine(settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tool in tools_in_use(settings) {
        findings.extend(examine_tool(settings, &tool));
    }
    if let Some(oc) = programs_on_path(&settings.env, "oc").first() {
        let message = format!(
            "{} is on PATH, and some automation prefers it to the pinned kustomize",
            oc.display()
        );
        let fix = "take it off PATH for such jobs, or give them the path that `iacup which kustomize` prints";
        findings.push(Check::OcOnPath.found(message, fix).only_warning());
    }
    findings
}

fn examine_tool(settings: &Settings, tool: &Tool) -> Vec<Finding> {
    let Some(shim) = settings.home.find_program(tool.name()) else {
        return Vec::new();
    };
    let bin = shim.parent().unwrap_or(&shim).display();
    let put_first =
        format!("put {bin} first on PATH, in the last line of your shell's profile that sets it");
    let programs = programs_on_path(&settings.env, tool.name());
    let is_ours = |path: &Path| is_shim(path, settings.executable.as_deref());
    let shim_rank = programs.iter().position(|path| is_ours(path));

    let mut findings = Vec::new();
    if shim_rank.is_none() {
        let fix = format!("run `iacup setup` and open a new terminal, or put {bin} first on PATH");
        findings
            .push(Check::NotOnPath.found(format!("{bin} is not on PATH, so no pin applies"), fix));
    }
    for (rank, program) in programs
        .iter()
        .enumerate()
        .filter(|(_, path)| !is_ours(path))
    {
        let (is_first, path) = (shim_rank.is_none_or(|shim| rank < shim), program.display());
        findings.extend(match (manager_of(program), is_first) {
            (Some(other), true) => Some(Check::OtherManager.found(
                format!("{path} belongs to {other}, and runs instead of iacup's shim"),
                format!("remove {other}'s {tool} from PATH, or {put_first}"),
            )),
            (Some(other), false) => {
                let message = format!(
                    "{path} belongs to {other}, which chooses {tool} wherever iacup has no pin"
                );
                let fix = format!(
                    "remove {other}'s {tool} from PATH, and set `iacup default {tool}@VERSION`"
                );
                Some(Check::OtherManager.found(message, fix).only_warning())
            }
            (None, true) => Some(Check::Shadowed.found(
                format!("{path} runs instead of iacup's shim, so {tool}'s pins are ignored"),
                format!("{put_first}, or remove that program"),
            )),
            (None, false) => None,
        });
    }
    findings
}

fn manager_of(program: &Path) -> Option<&'static str> {
    let paths = [program.to_owned(), real_path(program)?];
    let mut names = paths
        .iter()
        .flat_map(|path| path.iter())
        .filter_map(|name| name.to_str());
    let by_name = names.find_map(|name| {
        MANAGERS
            .iter()
            .find(|(mark, _)| *mark == name.trim_start_matches('.'))
    });
    // tenv's proxies are plain programs beside its own, in a folder such as /usr/bin.
    let beside_tenv = program.with_file_name(format!("tenv{EXE_SUFFIX}")).exists()
        && program
            .file_stem()
            .is_some_and(|name| name == "terraform" || name == "tofu" || name == "terragrunt");
    by_name
        .map(|(_, manager)| *manager)
        .or(beside_tenv.then_some("tenv"))
}
