//! The ways in which a history can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The lock has the module, and other content ran in silence.
    OtherCodeRan,
    /// A user's edit of a served module ran in silence.
    EditedCodeRan,
    /// The lock lacks a module that ran, in silence or in locked mode.
    UnlockedCodeRan,
    HookSkipped,
    FileLost,
    LockUnreadable,
    /// An entry moved, went or came in a way that the command does not allow.
    LockChangedWrongly,
    /// No healthy `init` and `apply` were possible at the end, even by iacup's advice.
    DeadEnd,
    /// A program panicked or hung.
    Crash,
    /// The history itself could not be played.
    Unplayable,
}

pub struct Violation {
    pub kind: Kind,
    pub detail: String,
}

impl Kind {
    pub fn because(self, detail: impl Into<String>) -> Violation {
        Violation {
            kind: self,
            detail: detail.into(),
        }
    }
}

pub type Verdict<T = ()> = Result<T, Violation>;
