//! Who has asked iacup to run a tool.

#[derive(Clone, Copy)]
pub enum Caller {
    Shim,
    /// `iacup exec`, whose `--offline` should hold for the shims that the tool calls in turn.
    Exec {
        offline: bool,
    },
}

impl Caller {
    pub fn is_shim(self) -> bool {
        matches!(self, Self::Shim)
    }
}
