//! A proxy that refuses every request, to keep a tool off the network.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use iacup_shims::base::Result;
use url::Url;

const LARGEST_REQUEST: u64 = 64 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const REFUSAL: &[u8] = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Listens until iacup ends, and returns the proxy's URL. `note` is given each request's host.
pub fn start(note: impl Fn(String) -> Result<()> + Send + 'static) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().flatten() {
            // A connection that is closed without an answer is refused as well.
            let _ = refuse(stream, &note);
        }
    })?;
    Ok(url)
}

fn refuse(mut stream: TcpStream, note: impl Fn(String) -> Result<()>) -> io::Result<()> {
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    let mut head = Vec::new();
    for line in BufReader::new((&stream).take(LARGEST_REQUEST)).lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        head.push(line);
    }

    if let Some(host) = head.first().and_then(|line| host_asked_for(line)) {
        note(host).map_err(|error| io::Error::other(error.summary()))?;
    }
    stream.write_all(REFUSAL)
}

/// The host in `CONNECT HOST:PORT` or `GET URL`. The rest of a URL may hold a secret.
fn host_asked_for(request_line: &str) -> Option<String> {
    let target = request_line.split(' ').nth(1)?;
    let without_scheme = target.strip_prefix("http://").unwrap_or(target);
    let url = Url::parse(&format!("http://{without_scheme}")).ok()?;
    url.host_str().map(str::to_owned)
}
