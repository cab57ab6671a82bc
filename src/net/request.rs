//! What a caller asks the HTTP client for.

use reqwest::header::HeaderValue;
use url::Url;

use super::secret::Secret;

/// One GET, which may be redirected over several hops.
pub struct Request<'a> {
    pub url: &'a Url,
    /// A registry's token, which goes only to the origin of `url`.
    pub token: Option<&'a Secret>,
    /// Whether `url` is from the user's own settings. Their login may then go to it even over
    /// plain HTTP.
    pub chosen_by_user: bool,
    pub resume: Option<Resume<'a>>,
}

/// The point from which a broken download goes on.
pub struct Resume<'a> {
    pub offset: u64,
    /// The header value that identifies the edition of the file that was begun.
    pub validator: Option<&'a HeaderValue>,
}
