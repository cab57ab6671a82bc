//! Versions, and the ways to ask for one.

mod constraint;
mod number;
mod request;

pub use constraint::{Constraint, Operator, Verdict};
pub use number::Version;
pub use request::Request;
