//! The providers that a root module needs, with those of every module that it calls.

mod computed;
mod fetched;
pub(super) mod module;
mod required;
mod resources;
mod root;
mod visitor;

pub use fetched::{FetchedModule, fetched_modules};
pub use module::calls_of;
pub use required::{RequiredProvider, RequiredProviders};
