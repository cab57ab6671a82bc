//! The `requires_iacup` key, with which a file refuses an iacup that is too old for it.

use crate::base::toml::Node;
use crate::base::{Error, Result};
use crate::model::{Constraint, Version};

/// Refuses a file whose `requires_iacup` this iacup does not meet. Call it before any other check,
/// so that a file with newer keys asks for an update and not for a spelling fix.
pub fn check_required_iacup(root: Node<'_>) -> Result<()> {
    let Some(node) = root.get("requires_iacup") else {
        return Ok(());
    };
    let required: Constraint = node.parsed()?;
    let running = Version::of_iacup();
    if required.admits(&running.without_prerelease()) {
        return Ok(());
    }

    let message = format!("this file needs iacup {required}, and this is {running}");
    Err(node.locate(Error::new(message).help("update iacup")))
}
