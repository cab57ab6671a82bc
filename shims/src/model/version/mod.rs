//! Versions, and the ways to ask for one.

mod constraint;
mod number;
mod operator;
mod provider_constraint;
mod request;

pub use constraint::{Constraint, Verdict};
pub use number::Version;
pub use provider_constraint::ProviderConstraint;
pub use request::Request;
