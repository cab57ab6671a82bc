//! A web server on this machine, for one run of one program.
//!
//! Any local user can connect to its port. It answers only below a path that cannot be guessed, and that is written
//! only to a file that its own user can read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use iacup_shims::model::Sha256;
use url::Url;

use crate::trust::hashing;

const LARGEST_REQUEST: u64 = 64 << 10;

pub struct Loopback {
    listener: TcpListener,
    address: SocketAddr,
    secret: String,
}

pub enum Answer {
    Bytes(Vec<u8>),
    File(File),
    Redirect(Url),
    /// A status code, and the words after it.
    Refusal(u16, &'static str),
}

impl Loopback {
    pub fn bind() -> io::Result<Self> {
        let (listener, mut secret) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, [0; 32]);
        let random = super::certificates::cryptography().secure_random;
        random
            .fill(&mut secret)
            .map_err(|_| io::Error::other("the system gives no random numbers"))?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            secret: Sha256(secret).to_string(),
        })
    }

    /// As a proxy it refuses every request.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The URL at which `answer` is asked for `path`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{}/{path}", self.address, self.secret)
    }

    /// Answers requests for as long as `work` runs.
    pub fn serve_during<T>(
        &self,
        answer: impl Fn(&str) -> Answer + Sync,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let (answer, is_done) = (&answer, &AtomicBool::new(false));
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || {
                for stream in self
                    .listener
                    .incoming()
                    .take_while(|_| !is_done.load(Ordering::SeqCst))
                    .flatten()
                {
                    // If this fails the connection is closed, which the client reports.
                    let _ = thread::Builder::new()
                        .spawn_scoped(scope, move || self.respond(stream, answer));
                }
            })?;
            let outcome = work();
            is_done.store(true, Ordering::SeqCst);
            TcpStream::connect(self.address).map(|_| outcome)
        })
    }

    fn respond(&self, mut stream: TcpStream, answer: &impl Fn(&str) -> Answer) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        let (mut head, mut reader) = (Vec::new(), BufReader::new((&stream).take(LARGEST_REQUEST)));
        while reader.read_until(b'\n', &mut head)? > "\r\n".len() {}
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let (given, path) = request
            .path
            .and_then(|path| path.strip_prefix('/')?.split_once('/'))
            .unwrap_or_default();
        // Comparing hashes keeps the time that it takes from showing how much of a guess was right.
        let is_allowed = hashing::of_bytes(given) == hashing::of_bytes(&self.secret);
        let (status, length, mut body): (String, u64, Box<dyn Read>) = match is_allowed
            .then(|| answer(path))
        {
            Some(Answer::Bytes(bytes)) => (
                "200 OK".into(),
                bytes.len() as u64,
                Box::new(io::Cursor::new(bytes)),
            ),
            Some(Answer::File(file)) => ("200 OK".into(), file.metadata()?.len(), Box::new(file)),
            Some(Answer::Redirect(url)) => (
                format!("302 Found\r\nLocation: {url}"),
                0,
                Box::new(io::empty()),
            ),
            Some(Answer::Refusal(code, words)) => {
                (format!("{code} {words}"), 0, Box::new(io::empty()))
            }
            None => ("404 Not Found".into(), 0, Box::new(io::empty())),
        };
        let head =
            format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
        stream.write_all(head.as_bytes())?;
        if request.method == Some("HEAD") {
            Ok(())
        } else {
            io::copy(&mut body, &mut stream).map(drop)
        }
    }
}
