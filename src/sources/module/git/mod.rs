//! Modules in Git. Nothing is checked out: the files of one commit are read from `git archive`, so no hook or filter
//! runs, and the user's settings for line endings and links change nothing.

mod command;
mod refs;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use command::Git;
use iacup_shims::base::{Environment, Error, IoContext, Result};
use iacup_shims::model::Commit;
pub use refs::{Refs, Target, VersionTag};
pub use source::GitSource;

use super::remote::left_to_the_tool;
use crate::store::archive::{self, Tree};
use crate::sys::files;

const MOST_REPOSITORIES: usize = 100;

/// Unpacks `revision` with its submodules into `tree`, and returns its commit. `scratch` holds the repositories.
pub fn unpack(
    source: &GitSource,
    revision: &str,
    env: &Environment,
    scratch: &Path,
    tree: &mut Tree,
) -> Result<Commit> {
    let (mut pending, mut commits) = (
        vec![(source.clone(), revision.to_owned(), String::new())],
        Vec::new(),
    );
    while let Some((source, revision, prefix)) = pending.pop() {
        if commits.len() == MOST_REPOSITORIES {
            return Err(Error::new(format!(
                "it has more than {MOST_REPOSITORIES} submodules, which is the limit"
            ))
            .help("use a smaller repository"));
        }
        let dir = scratch.join(format!("git-{}", commits.len()));
        let git = Git {
            source: &source,
            env,
            dir: &dir,
            is_submodule: !commits.is_empty(),
        };
        let commit = fetch(&git, &revision)?;
        git.stream(&["archive", "--format=tar", commit.as_str()], |tar| {
            archive::untar(tar, &prefix, tree)
        })?;
        if source.has_submodules && tree.root().join(&prefix).join(".gitmodules").is_file() {
            for (path, url, commit) in submodules(&git, &commit)? {
                let source = source
                    .submodule(&url)
                    .map_err(|error| error.at(format!("the submodule `{path}`")))?;
                pending.push((source, commit, format!("{prefix}{path}/")));
            }
        }
        commits.push(commit);
    }
    check_files(tree)?;
    Ok(commits.swap_remove(0))
}

/// Fetches one commit into a new bare repository.
fn fetch(git: &Git<'_>, revision: &str) -> Result<Commit> {
    let (url, attributes) = (&git.source.url, git.dir.join("info"));
    files::create_folders(&attributes)?;
    let format = (revision.len() == 64).then_some("--object-format=sha256");
    git.run(&Vec::from_iter(
        ["init", "--quiet", "--bare", "--template="]
            .into_iter()
            .chain(format),
    ))?;
    // A checkout ignores the first two, and a filter is a program.
    fs::write(
        attributes.join("attributes"),
        "* -export-subst -export-ignore -filter\n",
    )
    .cannot("write in", &attributes)?;

    let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
    let alone = || git.run(&[&fetch[..], &["--depth=1", "--", url, revision]].concat());
    // An old or plain server gives no single commit, and no server one by the start of its id.
    if revision.parse::<Commit>().is_err() || alone().is_err() {
        git.run(
            &[
                &fetch[..],
                &[
                    "--",
                    url,
                    "+refs/heads/*:refs/heads/*",
                    "+refs/tags/*:refs/tags/*",
                ],
            ]
            .concat(),
        )?;
    }
    let found = git.run(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).map_err(|_| {
        Error::unavailable(format!("{} has no commit {revision}", git.source.address))
            .help("if its history was rewritten, find out why before you move on with `iacup lock --upgrade`")
    })?;
    String::from_utf8_lossy(&found).trim().parse()
}

/// The path, URL and commit of each submodule that `git submodule update` would check out.
fn submodules(git: &Git<'_>, commit: &Commit) -> Result<Vec<(String, String, String)>> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let config = text(git.run(&[
        "config",
        "--null",
        "--list",
        "--blob",
        &format!("{commit}:.gitmodules"),
    ])?);
    let settings = BTreeMap::from_iter(
        config
            .split('\0')
            .filter_map(|setting| setting.split_once('\n')),
    );
    let mut found = Vec::new();
    for entry in text(git.run(&["ls-tree", "-r", "-z", commit.as_str()])?).split('\0') {
        let Some((commit, path)) = entry
            .strip_prefix("160000 commit ")
            .and_then(|rest| rest.split_once('\t'))
        else {
            continue;
        };
        let name = settings
            .iter()
            .find_map(|(key, value)| key.strip_suffix(".path").filter(|_| *value == path));
        let setting = |key: &str| settings.get(format!("{}.{key}", name?).as_str()).copied();
        if let Some(url) = setting("url").filter(|_| setting("update") != Some("none")) {
            found.push((path.to_owned(), url.to_owned(), commit.to_owned()));
        }
    }
    Ok(found)
}

fn check_files(tree: &Tree) -> Result<()> {
    // Git itself refuses to check this out, since settings in there can run programs.
    let is_git_folder = |part: &str| {
        [".git", "git~1"]
            .iter()
            .any(|name| part.eq_ignore_ascii_case(name))
    };
    if let Some(name) = tree
        .entries()
        .keys()
        .find(|name| name.split('/').any(is_git_folder))
    {
        return Err(
            Error::new(format!("it holds `{name}`, which Git would refuse"))
                .help("tell whoever publishes it"),
        );
    }
    let read = |name: &str| fs::read(tree.root().join(name)).unwrap_or_default();
    let uses_lfs = |name: &str| {
        name.ends_with(".gitattributes")
            && memchr::memmem::find(&read(name), b"filter=lfs").is_some()
    };
    let is_pointer =
        |name: &&str| read(name).starts_with(b"version https://git-lfs.github.com/spec/");
    match tree
        .names()
        .any(uses_lfs)
        .then(|| tree.names().find(is_pointer))
        .flatten()
    {
        Some(name) => Err(left_to_the_tool(format!(
            "a module that keeps files such as `{name}` in Git LFS"
        ))),
        None => Ok(()),
    }
}
