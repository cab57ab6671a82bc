//! The files that hold nothing but a policy: the machine's, and the one that `IACUP_POLICY` names.

use std::path::{Path, PathBuf};

use super::{POLICY_KEYS, Policy};
use crate::base::toml::Document;
use crate::base::{Environment, Error, Limit, Result, TextFile, is_absent};
use crate::settings::check_required_iacup;

const VARIABLE: &str = "IACUP_POLICY";

/// On Windows the usual folder is read whatever `ProgramData` says, since that is only a variable.
fn machine_files(env: &Environment) -> Vec<PathBuf> {
    if !cfg!(windows) {
        return vec!["/etc/iacup/policy.toml".into()];
    }
    let usual = PathBuf::from(r"C:\ProgramData");
    let other = env
        .path("ProgramData")
        .filter(|folder| !folder.as_os_str().eq_ignore_ascii_case(&usual));
    [usual]
        .into_iter()
        .chain(other)
        .map(|folder| folder.join(r"iacup\policy.toml"))
        .collect()
}

pub fn read_policy_files(env: &Environment, cwd: &Path) -> Result<Policy> {
    let mut policy = Policy::default();
    for path in machine_files(env) {
        // A link that leads nowhere is a policy that cannot be read.
        if !path
            .symlink_metadata()
            .is_err_and(|cause| is_absent(&cause))
        {
            add_file(&mut policy, &path)?;
        }
    }
    if let Some(path) = env.path(VARIABLE) {
        add_file(&mut policy, &env.expand(path, cwd))
            .map_err(|error| error.note(format!("{VARIABLE} names it")))?;
    }
    Ok(policy)
}

fn add_file(policy: &mut Policy, path: &Path) -> Result<()> {
    let file = TextFile::read(path, Limit::PIN).map_err(|error| {
        Error::new(error.message())
            .help("a policy is never skipped; ask whoever set it to make that file readable")
    })?;
    // Freeing the parsed file would only cost the shim time.
    let root = Box::leak(Box::new(Document::parse(Box::leak(Box::new(file)))?)).root();
    check_required_iacup(root)?;
    if let Some(stray) = root.entries()?.find(|node| POLICY_KEYS.contains(&node.key)) {
        let error = Error::new(format!("`{}` is outside the [policy] table", stray.key));
        return Err(stray.locate(error.help("put the line `[policy]` above it")));
    }
    root.allow_only(&["requires_iacup", "policy", "allow"])?;
    policy.add(root)
}
