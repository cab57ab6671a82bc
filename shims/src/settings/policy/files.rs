//! The files that hold nothing but a policy: the machine's, and the one that `IACUP_POLICY` names.

use std::path::{Path, PathBuf};

use super::Policy;
use super::rules::POLICY_KEYS;
use crate::base::toml::{Document, Node};
use crate::base::{Environment, Error, Limit, Result, TextFile, is_absent};
use crate::settings::required_iacup::check_required_iacup;

const VARIABLE: &str = "IACUP_POLICY";

/// Reads the machine's policy if there is one, and the file that `IACUP_POLICY` names.
pub fn read_policy_files(env: &Environment, cwd: &Path) -> Result<Policy> {
    let mut policy = Policy::default();
    for path in machine_files(env) {
        if may_exist(&path) {
            add_file(&mut policy, &path)?;
        }
    }
    if let Some(path) = env.path(VARIABLE) {
        let path = env.expand(path, cwd);
        add_file(&mut policy, &path).map_err(|error| error.note(format!("{VARIABLE} names it")))?;
    }
    Ok(policy)
}

/// The paths at which the machine's policy may be.
fn machine_files(env: &Environment) -> Vec<PathBuf> {
    const BELOW_PROGRAM_DATA: &str = r"iacup\policy.toml";

    if !cfg!(windows) {
        return vec![PathBuf::from("/etc/iacup/policy.toml")];
    }

    // The usual folder is read whatever `ProgramData` says, since that is only a variable.
    let usual_folder = Path::new(r"C:\ProgramData");
    let mut files = vec![usual_folder.join(BELOW_PROGRAM_DATA)];
    if let Some(folder) = env.path("ProgramData")
        && !folder.as_os_str().eq_ignore_ascii_case(usual_folder)
    {
        files.push(folder.join(BELOW_PROGRAM_DATA));
    }
    files
}

/// Whether anything may be at `path`. A link that leads nowhere counts, since it is a policy that
/// cannot be read.
fn may_exist(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(_) => true,
        Err(cause) => !is_absent(&cause),
    }
}

fn add_file(policy: &mut Policy, path: &Path) -> Result<()> {
    let file = TextFile::read(path, Limit::PIN).map_err(|error| {
        Error::new(error.message())
            .help("a policy is never skipped; ask whoever set it to make that file readable")
    })?;
    // Freeing the parsed file would only cost the shim time.
    let file = Box::leak(Box::new(file));
    let document = Box::leak(Box::new(Document::parse(file)?));
    let root = document.root();

    check_required_iacup(root)?;
    refuse_rules_outside_table(root)?;
    root.allow_only(&["requires_iacup", "policy", "allow"])?;
    policy.add(root)
}

/// Points out a missing `[policy]` line, which would otherwise be reported as an unknown key.
fn refuse_rules_outside_table(root: Node<'_>) -> Result<()> {
    for entry in root.entries()? {
        if POLICY_KEYS.contains(&entry.key) {
            let error = Error::new(format!("`{}` is outside the [policy] table", entry.key))
                .help("put the line `[policy]` above it");
            return Err(entry.locate(error));
        }
    }
    Ok(())
}
