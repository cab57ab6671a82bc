//! Company networks, vendors' keys and links, and many requests at once. `network.rs` has single requests.

/// These need OpenSSL's own `s_server`, which macOS and Windows lack.
#[cfg(target_os = "linux")]
mod certificates;
mod crowds;
mod keys;
mod links;
mod proxies;
mod rate_limits;
