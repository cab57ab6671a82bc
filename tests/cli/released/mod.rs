//! What a released iacup left on disk, and what it shares with a newer one on the same machine. See `README.md`.

mod fixture;
pub mod full_lock;
mod generate;
mod home;
mod layer;
mod mirror;
mod project;
mod shared_names;

const AWS: &str = "registry.terraform.io/hashicorp/aws";
const THING: &str = "registry.corp.example/team/thing";
