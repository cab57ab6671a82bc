//! A host's token, found in the order in which Terraform looks for it.

use std::path::{Path, PathBuf};
use std::process::Command;

use iacup_shims::base::{Environment, Error, Result};

use super::CliConfig;
use super::locations::paths_in;
use super::nodes::texts_in_list;
use crate::net::Secret;
use crate::sys::child;

impl CliConfig {
    /// Finds the token for a host in a `TF_TOKEN_` variable, or else in a `credentials` block, or
    /// else by asking the credentials helper.
    pub fn token(&self, env: &Environment, host: &str) -> Result<Option<Secret>> {
        let stated = token_in_variable(env, host).or_else(|| self.token_in_block(host));
        let token = match stated {
            Some(token) => Some(token.to_owned()),
            None => self.token_from_helper(host)?,
        };
        let Some(token) = token else {
            return Ok(None);
        };

        let secret = Secret::bearer(&token).map_err(|error| error.at(host))?;
        Ok(Some(secret))
    }

    fn token_in_block(&self, host: &str) -> Option<&str> {
        self.block_for("credentials", host)?.get("token")?.text()
    }

    fn token_from_helper(&self, host: &str) -> Result<Option<String>> {
        let Some(block) = self.blocks("credentials_helper").next() else {
            return Ok(None);
        };
        // A helper is run only from the user's own plugin folder, never from a repository's.
        let Some(user_plugins) = &self.user_plugins else {
            return Ok(None);
        };
        let Some(program) = find_helper(user_plugins, &block.key) else {
            return Ok(None);
        };
        ask_helper(&program, &texts_in_list(block, "args"), host)
    }
}

fn token_in_variable<'a>(env: &'a Environment, host: &str) -> Option<&'a str> {
    for (name, value) in env.iter() {
        if let Some(name) = name.to_str()
            && is_token_variable_for(name, host)
            && let Some(token) = value.to_str()
        {
            return Some(token);
        }
    }
    None
}

/// Whether a variable's name is `TF_TOKEN_` and then the host, with `__` for each hyphen and `_`
/// for each dot.
fn is_token_variable_for(name: &str, host: &str) -> bool {
    let Some(encoded_host) = name.strip_prefix("TF_TOKEN_") else {
        return false;
    };
    let named_host = encoded_host.replace("__", "-").replace('_', ".");
    named_host.eq_ignore_ascii_case(host)
}

/// Finds a credentials helper's program in the plugin folder, or in a folder directly inside it.
/// Of several, the one whose path sorts last is taken.
fn find_helper(plugin_folder: &Path, helper_name: &str) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    for path in paths_in(plugin_folder) {
        candidates.extend(paths_in(&path));
        candidates.push(path);
    }

    let program_name = format!("terraform-credentials-{helper_name}");
    candidates
        .into_iter()
        .filter(|path| is_program_called(path, &program_name))
        .max()
}

/// Whether a file has a program's name, either alone or with a version or `.exe` after it.
fn is_program_called(path: &Path, program_name: &str) -> bool {
    let file_name = path.file_name().and_then(|name| name.to_str());
    let Some(ending) = file_name.and_then(|name| name.strip_prefix(program_name)) else {
        return false;
    };
    ending.is_empty() || ending.starts_with("_v") || ending == ".exe"
}

/// Runs a credentials helper, which may answer that it has no token for the host.
fn ask_helper(program: &Path, arguments: &[String], host: &str) -> Result<Option<String>> {
    let no_login = |cause: String| {
        let message = format!("{} gave no login for {host}: {cause}", program.display());
        Error::unavailable(message).help("run it by hand to see why")
    };

    let mut command = Command::new(program);
    command.args(arguments).args(["get", host]);
    let output = child::output_of(&mut command).map_err(|cause| no_login(cause.to_string()))?;

    if output.status.success()
        && let Ok(reply) = serde_json::from_slice::<serde_json::Value>(&output.stdout)
    {
        return Ok(reply["token"].as_str().map(str::to_owned));
    }
    Err(no_login(output.status.to_string()))
}
