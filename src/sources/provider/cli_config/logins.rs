//! A host's token, found in the order in which Terraform looks for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iacup_shims::base::{Environment, Error, Result};

use super::{CliConfig, texts};
use crate::net::Secret;
use crate::sys::child;

impl CliConfig {
    pub fn token(&self, env: &Environment, host: &str) -> Result<Option<Secret>> {
        let from_variable = env.iter().find_map(|(name, value)| {
            let named = name
                .to_str()?
                .strip_prefix("TF_TOKEN_")?
                .replace("__", "-")
                .replace('_', ".");
            value
                .to_str()
                .filter(|_| named.eq_ignore_ascii_case(host))
                .map(str::to_owned)
        });
        let token = from_variable
            .or_else(|| {
                Some(
                    self.block_for("credentials", host)?
                        .get("token")?
                        .text()?
                        .to_owned(),
                )
            })
            .map_or_else(|| self.ask_helper(host), |token| Ok(Some(token)))?;
        token
            .map(|token| Secret::bearer(&token).map_err(|error| error.at(host)))
            .transpose()
    }

    fn ask_helper(&self, host: &str) -> Result<Option<String>> {
        let Some(helper) = self.blocks("credentials_helper").next() else {
            return Ok(None);
        };
        let (name, arguments) = (&helper.key, texts(helper.get("args")));
        let prefix = format!("terraform-credentials-{name}");
        let is_helper = |path: &PathBuf| {
            let rest = path
                .file_name()
                .and_then(|name| name.to_str()?.strip_prefix(&prefix));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("_v") || rest == ".exe")
        };
        let list = |folder: &Path| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .collect::<Vec<_>>()
        };
        // Only the user's own plugin folder, never a repository's.
        let own_folder = self.user_plugins.as_ref();
        let top = own_folder.map(|folder| list(folder)).unwrap_or_default();
        let below: Vec<PathBuf> = top.iter().flat_map(|folder| list(folder)).collect();
        let Some(program) = top.into_iter().chain(below).filter(is_helper).max() else {
            return Ok(None);
        };
        let failed = |cause: String| {
            Error::unavailable(format!(
                "{} gave no login for {host}: {cause}",
                program.display()
            ))
            .help("run it by hand to see why")
        };
        let output = child::output_of(Command::new(&program).args(arguments).args(["get", host]));
        let output = output.map_err(|cause| failed(cause.to_string()))?;
        let reply = serde_json::from_slice::<serde_json::Value>(&output.stdout)
            .ok()
            .filter(|_| output.status.success());
        Ok(
            reply.ok_or_else(|| failed(output.status.to_string()))?["token"]
                .as_str()
                .map(str::to_owned),
        )
    }
}
