//! A large file as one stream, picked up again where a connection broke.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::Sha256;
use reqwest::header::HeaderValue;
use url::Url;

use super::client::{Body, Client, Request, WORTHWHILE};
use super::{Failure, redacted, signed_mirror};

pub struct Download<'a> {
    /// Where it is read from, fit to show.
    pub place: String,
    pub length: Option<u64>,
    /// The hash that a signed mirror's manifest gives for it.
    pub(super) signed: Option<Sha256>,
    stream: Stream<'a>,
}

enum Stream<'a> {
    File(PathBuf, File),
    Web(Box<Transfer<'a>>),
}

struct Transfer<'a> {
    client: &'a Client,
    url: Url,
    chosen_by_user: bool,
    body: Option<Body>,
    validator: Option<HeaderValue>,
    offset: u64,
    failed_at: u64,
    failures: u32,
}

impl<'a> Download<'a> {
    pub(super) fn of_file(path: PathBuf, file: File, length: u64) -> Self {
        Self {
            place: path.display().to_string(),
            length: Some(length),
            signed: None,
            stream: Stream::File(path, file),
        }
    }

    pub(super) fn start(
        client: &'a Client,
        chosen_by_user: bool,
        url: Url,
    ) -> Result<Self, Failure> {
        let body = client.with_retries(&url, || {
            client.send(&Request {
                url: &url,
                token: None,
                chosen_by_user,
                resume: None,
            })
        })?;
        let (place, length, validator) = (redacted(&url), body.length(), body.validator());
        let transfer = Transfer {
            client,
            url,
            chosen_by_user,
            body: Some(body),
            validator,
            offset: 0,
            failed_at: 0,
            failures: 0,
        };
        Ok(Self {
            place,
            length,
            signed: None,
            stream: Stream::Web(Box::new(transfer)),
        })
    }

    /// Passes on the hash of all that was read, unless a signed manifest says otherwise.
    pub fn check(&self, found: Sha256) -> Result<Sha256> {
        self.signed
            .filter(|signed| *signed != found)
            .map_or(Ok(found), |signed| {
                Err(signed_mirror::differs(&self.place, signed, found))
            })
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let transfer = match &mut self.stream {
            Stream::File(path, file) => return file.read(buffer).cannot("read", path),
            Stream::Web(transfer) => transfer,
        };
        loop {
            let mut failure = match transfer.read(buffer, &self.place) {
                Ok(count) => return Ok(count),
                Err(failure) => failure,
            };
            if transfer.offset >= transfer.failed_at + WORTHWHILE {
                transfer.failures = 0;
            }
            transfer.failed_at = transfer.offset;
            let total = self
                .length
                .map(|length| format!(" of {length}"))
                .unwrap_or_default();
            failure.error = failure.error.note(format!(
                "the download was cut after {}{total} bytes",
                transfer.offset
            ));
            transfer
                .client
                .pause_after(&transfer.url, failure, &mut transfer.failures)?;
        }
    }
}

impl Transfer<'_> {
    fn read(&mut self, buffer: &mut [u8], place: &str) -> Result<usize, Failure> {
        let mut body = match self.body.take() {
            Some(body) => body,
            None => self.reconnect(place)?,
        };
        let count = body
            .read(buffer)
            .map_err(|cause| Failure::of_transport(place, &cause))?;
        self.offset += count as u64;
        self.body = Some(body);
        Ok(count)
    }

    fn reconnect(&mut self, place: &str) -> Result<Body, Failure> {
        let resume = Some((self.offset, self.validator.as_ref()));
        let mut body = self.client.send(&Request {
            url: &self.url,
            token: None,
            chosen_by_user: self.chosen_by_user,
            resume,
        })?;
        // A server may ignore the range. Had it also changed the file, the checksum will tell.
        let Some(repeated) = body
            .start()
            .and_then(|start| self.offset.checked_sub(start))
        else {
            let error = Error::new(format!(
                "cannot fetch {place}: the server resumed at the wrong byte"
            ));
            return Err(error.help("try again").into());
        };
        io::copy(&mut body.by_ref().take(repeated), &mut io::sink())
            .map_err(|cause| Failure::of_transport(place, &cause))?;
        Ok(body)
    }
}
