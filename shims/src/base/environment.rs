//! The process's variables as a value, so that resolution reads nothing global.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub fn capture() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// An empty variable counts as unset, as CI systems write it for a missing input.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let is_named = |key: &OsStr| {
            if cfg!(windows) {
                key.eq_ignore_ascii_case(name)
            } else {
                key == name
            }
        };
        self.iter()
            .find(|(key, _)| is_named(key))
            .map(|(_, value)| value)
            .filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// The user's own home directory, as against iacup's home.
    pub fn user_folder(&self) -> Option<PathBuf> {
        self.path("HOME").or_else(std::env::home_dir)
    }

    /// A path from a setting, which starts from the user's folder after `~/`, and otherwise from `base`.
    pub fn expand(&self, path: impl AsRef<Path>, base: &Path) -> PathBuf {
        let in_user_folder = path
            .as_ref()
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(self.user_folder()?.join(rest)));
        in_user_folder.unwrap_or_else(|| base.join(path))
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let not_text = || {
            Error::new(format!("{name} is not valid UTF-8"))
                .help(format!("correct or unset {name}"))
        };
        self.get(name)
            .map(|value| value.to_str().ok_or_else(not_text))
            .transpose()
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name)?
            .map(|text| text.trim().parse().map_err(|error: Error| error.at(name)))
            .transpose()
    }

    pub fn number(&self, name: &str) -> Result<Option<u32>> {
        let invalid =
            |text| Error::new(format!("{name} is `{text}`")).help("set it to a whole number");
        self.text(name)?
            .map(|text| text.trim().parse().map_err(|_| invalid(text)))
            .transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let Some(text) = self.text(name)? else {
            return Ok(None);
        };
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(Some(true)),
            "0" | "false" | "no" | "off" => Ok(Some(false)),
            _ => Err(Error::new(format!("{name} is `{text}`")).help("set it to true or false")),
        }
    }
}
