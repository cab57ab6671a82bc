//! A web server on this machine, for one run of one program.
//!
//! Any local user can connect to its port. It answers only below a path that cannot be guessed,
//! and that is written only to a file that its own user can read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use iacup_shims::model::Sha256;
use url::Url;

use super::certificates::cryptography;
use crate::trust::hashing;

const LARGEST_REQUEST: u64 = 64 << 10;
const MOST_HEADERS: usize = 64;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Loopback {
    listener: TcpListener,
    address: SocketAddr,
    /// The first segment of every path that is answered.
    secret: String,
}

/// What the server sends for one request.
pub enum Answer {
    Bytes(Vec<u8>),
    File(File),
    Redirect(Url),
    /// A status code, and the words after it.
    Refusal(u16, &'static str),
}

impl Loopback {
    /// Listens on a free port, with a new secret.
    pub fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let secret = new_secret()?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            secret,
        })
    }

    /// Returns the URL at which the `answer` of `serve_during` is asked for `path`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{}/{path}", self.address, self.secret)
    }

    /// Answers requests for as long as `work` runs.
    pub fn serve_during<T>(
        &self,
        answer: impl Fn(&str) -> Answer + Sync,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            let accept = || self.accept_until(&is_done, scope, &answer);
            thread::Builder::new().spawn_scoped(scope, accept)?;

            let outcome = work();

            // The accepting thread looks at the flag only when a connection wakes it.
            is_done.store(true, Ordering::SeqCst);
            TcpStream::connect(self.address)?;
            Ok(outcome)
        })
    }

    /// Gives each connection a thread of its own, until `is_done` is set.
    fn accept_until<'scope>(
        &'scope self,
        is_done: &AtomicBool,
        scope: &'scope thread::Scope<'scope, '_>,
        answer: &'scope (impl Fn(&str) -> Answer + Sync),
    ) {
        for connection in self.listener.incoming() {
            if is_done.load(Ordering::SeqCst) {
                return;
            }
            let Ok(stream) = connection else {
                continue;
            };
            // If no thread can be started the connection is closed, which the client reports.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.respond(stream, answer));
        }
    }

    fn respond(&self, mut stream: TcpStream, answer: &impl Fn(&str) -> Answer) -> io::Result<()> {
        let head = read_head(&stream)?;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;

        let answer = match self.path_below_secret(&request) {
            Some(path) => answer(path),
            None => Answer::Refusal(404, "Not Found"),
        };

        stream.write_all(answer.head()?.as_bytes())?;
        if request.method == Some("HEAD") {
            return Ok(());
        }
        answer.write_body(&mut stream)
    }

    /// Returns the rest of the path, if the request's path begins with the secret.
    fn path_below_secret<'a>(&self, request: &httparse::Request<'_, 'a>) -> Option<&'a str> {
        match request.path?.strip_prefix('/')?.split_once('/') {
            Some((guess, path)) if self.is_secret(guess) => Some(path),
            _ => None,
        }
    }

    fn is_secret(&self, guess: &str) -> bool {
        // Comparing hashes keeps the time that it takes from showing how much of a guess was right.
        hashing::of_bytes(guess) == hashing::of_bytes(&self.secret)
    }
}

impl Answer {
    /// Returns the status line and the headers.
    fn head(&self) -> io::Result<String> {
        let first_lines = match self {
            Self::Bytes(_) | Self::File(_) => "200 OK".to_owned(),
            Self::Redirect(url) => format!("302 Found\r\nLocation: {url}"),
            Self::Refusal(code, words) => format!("{code} {words}"),
        };
        let length = match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(file) => file.metadata()?.len(),
            Self::Redirect(_) | Self::Refusal(..) => 0,
        };
        Ok(format!(
            "HTTP/1.1 {first_lines}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        ))
    }

    fn write_body(self, stream: &mut TcpStream) -> io::Result<()> {
        let mut body: Box<dyn Read> = match self {
            Self::Bytes(bytes) => Box::new(io::Cursor::new(bytes)),
            Self::File(file) => Box::new(file),
            Self::Redirect(_) | Self::Refusal(..) => return Ok(()),
        };
        io::copy(&mut body, stream)?;
        Ok(())
    }
}

fn new_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    cryptography::provider()
        .secure_random
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(Sha256(bytes).to_string())
}

/// Reads a request's first line and its headers, up to the empty line that ends them.
fn read_head(stream: &TcpStream) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    let mut reader = BufReader::new(stream.take(LARGEST_REQUEST));
    let mut head = Vec::new();
    loop {
        let line_length = reader.read_until(b'\n', &mut head)?;
        if line_length <= "\r\n".len() {
            return Ok(head);
        }
    }
}
