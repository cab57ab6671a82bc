//! A token or a password, in the form in which it is sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::{Error, Result};
use reqwest::header::HeaderValue;

/// The value of an `Authorization` header. It has no way to be printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(HeaderValue);

impl Secret {
    pub fn bearer(token: &str) -> Result<Self> {
        Self::new(&format!("Bearer {}", token.trim()))
    }

    pub(super) fn basic(user: &str, password: &str) -> Result<Self> {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        Self::new(&format!("Basic {encoded}"))
    }

    fn new(text: &str) -> Result<Self> {
        let Ok(mut value) = HeaderValue::from_str(text) else {
            let error = Error::new("a token holds characters that HTTP does not allow");
            return Err(error.help("copy it again"));
        };
        value.set_sensitive(true);
        Ok(Self(value))
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.0.clone()
    }
}
