//! The server's side of a SOCKS5 greeting, by RFC 1928 and RFC 1929.

use std::io::{self, Read, Write};
use std::net::TcpStream;

pub const VERSION: u8 = 5;

fn bytes<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn counted(stream: &mut TcpStream) -> io::Result<String> {
    let mut text = vec![0; bytes::<1>(stream)?[0].into()];
    stream
        .read_exact(&mut text)
        .map(|()| String::from_utf8_lossy(&text).into_owned())
}

/// Returns `HOST:PORT`, and any `USER:PASSWORD`. A client that has resolved the host's name itself is refused.
pub fn accept(stream: &mut TcpStream) -> io::Result<(String, Option<String>)> {
    const WITH_PASSWORD: u8 = 2;
    const CONNECT_BY_NAME: [u8; 4] = [VERSION, 1, 0, 3];
    bytes::<1>(stream)?;
    let has_login = counted(stream)?.contains(char::from(WITH_PASSWORD));
    stream.write_all(&[VERSION, if has_login { WITH_PASSWORD } else { 0 }])?;
    let mut login = None;
    if has_login {
        bytes::<1>(stream)?;
        login = Some(format!("{}:{}", counted(stream)?, counted(stream)?));
        stream.write_all(&[1, 0])?;
    }
    if bytes(stream)? != CONNECT_BY_NAME {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let destination = format!(
        "{}:{}",
        counted(stream)?,
        u16::from_be_bytes(bytes(stream)?)
    );
    stream
        .write_all(&[VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0])
        .map(|()| (destination, login))
}
