//! What becomes of a remote module that a full lock lacks.

use std::path::Path;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::ModuleKey;
use iacup_shims::project::{IACUP_LOCK, ProjectReader};

use crate::ops::Services;
use crate::plan::allows_gaps;

/// Lets the tool fetch a module itself, with `why` as a warning. In locked mode `why` is an error,
/// unless `allow_gaps` covers `dir`.
pub fn leave_to_tool(
    services: &Services,
    reader: &ProjectReader<'_>,
    dir: &Path,
    why: Error,
) -> Result<()> {
    if services.settings.config.locked && !allows_gaps(reader, dir)? {
        return Err(why.note("locked mode is on").with_kind(ErrorKind::Denied));
    }
    services.terminal.warn_with_help(&why);
    Ok(())
}

pub fn not_locked(key: &ModuleKey) -> Error {
    Error::new(format!("{key} is not in {IACUP_LOCK}"))
        .help("run `iacup lock`, and commit the result")
}
