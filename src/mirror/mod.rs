//! A static folder that holds releases by the one mirror rule, and is a provider network mirror too.

mod collect;
mod folder;
mod lists;
pub mod manifest;

pub use folder::Folder;
