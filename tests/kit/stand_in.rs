//! A tool for tests. It prints the label appended to its own file, or does what its first plain argument says.

use std::io::{self, Write};
use std::process::{Command, exit};
use std::sync::atomic::{AtomicU32, Ordering};

fn label() -> io::Result<String> {
    let file = std::fs::read(std::env::current_exe()?)?;
    Ok(
        String::from_utf8_lossy(file.rsplit(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned(),
    )
}

fn main() -> io::Result<()> {
    let all: Vec<_> = std::env::args_os().skip(1).collect();
    let arguments: Vec<_> = all
        .iter()
        .skip_while(|argument| argument.as_encoded_bytes().starts_with(b"-"))
        .collect();
    // `init` can be told to do one of the other things.
    let instead = std::env::var("STAND_IN_INIT")
        .ok()
        .filter(|_| arguments.first().is_some_and(|first| *first == "init"));
    let instead: Vec<std::ffi::OsString> = instead
        .iter()
        .flat_map(|words| words.split(','))
        .map(Into::into)
        .collect();
    let arguments = if instead.is_empty() {
        arguments
    } else {
        instead.iter().collect()
    };
    let text = |index: usize| {
        arguments
            .get(index)
            .and_then(|argument| argument.to_str())
            .unwrap_or_default()
    };
    match text(0) {
        "echo" => {
            for argument in &arguments[1..] {
                io::stdout().write_all(&[b"[", argument.as_encoded_bytes(), b"]\n"].concat())?;
            }
        }
        "exit" => exit(text(1).parse::<i64>().unwrap_or(1) as i32),
        "cat" => drop(io::copy(&mut io::stdin(), &mut io::stdout())?),
        "env" => println!(
            "{}",
            std::env::var(text(1)).unwrap_or_else(|_| "(unset)".to_owned())
        ),
        "pid" => println!("{}", std::process::id()),
        "file" => print!("{}", std::fs::read_to_string(text(1))?),
        "run" => {
            let status = Command::new(text(2))
                .args(&arguments[3..])
                .current_dir(text(1))
                .status()?;
            exit(status.code().unwrap_or(1));
        }
        #[cfg(windows)]
        "line" => println!("{}", command_line()),
        #[cfg(windows)]
        "trust" => trust(&std::fs::read(text(1))?),
        "signals" => count_signals()?,
        "init" if std::env::var_os("STAND_IN_DESCRIBES_INIT").is_some() => {
            println!(
                "{}\nin {}\nwith {all:?}",
                label()?,
                std::env::current_dir()?.display()
            );
        }
        _ => print_label_or_run(&label()?)?,
    }
    Ok(())
}

/// A label of `run`, a program and its arguments, each on a line of its own, makes the stand-in that program.
fn print_label_or_run(label: &str) -> io::Result<()> {
    let ["run", program, ref arguments @ ..] = Vec::from_iter(label.lines())[..] else {
        return writeln!(io::stdout(), "{label}");
    };
    exit(
        Command::new(program)
            .args(arguments)
            .status()?
            .code()
            .unwrap_or(1),
    )
}

#[cfg(windows)]
#[allow(
    unsafe_code,
    reason = "std gives the command line only once it is split"
)]
fn command_line() -> String {
    unsafe extern "system" {
        fn GetCommandLineA() -> *const std::ffi::c_char;
    }
    // SAFETY: the line is terminated, and lives as long as the process.
    unsafe { std::ffi::CStr::from_ptr(GetCommandLineA()) }
        .to_string_lossy()
        .into_owned()
}

/// Adds a PEM certificate to the machine's authorities, as a company's administrator would. Only for a scratch Windows.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std has no certificate stores")]
fn trust(pem: &[u8]) {
    use std::ptr::null_mut;

    #[link(name = "crypt32")]
    unsafe extern "system" {
        fn CryptStringToBinaryA(
            text: *const u8,
            _: u32,
            _: u32,
            _: *mut u8,
            _: *mut u32,
            _: usize,
            _: usize,
        ) -> i32;
        fn CertOpenStore(provider: usize, _: u32, _: usize, flags: u32, name: *const u8)
        -> *mut u8;
        fn CertAddEncodedCertificateToStore(
            store: *mut u8,
            _: u32,
            _: *const u8,
            _: u32,
            _: u32,
            _: *mut u8,
        ) -> i32;
        fn CertCloseStore(store: *mut u8, flags: u32) -> i32;
    }
    const SYSTEM_STORE: usize = 9;
    const LOCAL_MACHINE: u32 = 2 << 16;
    const X509: u32 = 1;
    const REPLACE: u32 = 3;
    let (mut der, mut length) = (pem.to_vec(), pem.len() as u32);
    // SAFETY: each length is its buffer's, the name is terminated, and the optional results are null.
    unsafe {
        assert_ne!(
            CryptStringToBinaryA(pem.as_ptr(), length, 0, der.as_mut_ptr(), &mut length, 0, 0),
            0
        );
        let store = CertOpenStore(SYSTEM_STORE, 0, 0, LOCAL_MACHINE, c"ROOT".as_ptr().cast());
        assert_ne!(
            CertAddEncodedCertificateToStore(
                store,
                X509,
                der.as_ptr(),
                length,
                REPLACE,
                null_mut()
            ),
            0
        );
        CertCloseStore(store, 0);
    }
}

static SIGNALS: AtomicU32 = AtomicU32::new(0);

/// Says `ready`, counts SIGINT and SIGTERM (or Ctrl-C) until stdin closes, prints the count and exits 7.
fn count_signals() -> io::Result<()> {
    catch_signals();
    println!("ready");
    io::copy(&mut io::stdin(), &mut io::sink())?;
    println!("{}", SIGNALS.load(Ordering::SeqCst));
    exit(7)
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "std cannot catch signals")]
fn catch_signals() {
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, Ordering::SeqCst);
    }
    unsafe extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    }
    for number in [2, 15] {
        // SAFETY: the handler only changes an atomic.
        unsafe { signal(number, count) };
    }
}

/// The handler runs on a thread of its own, so it says when it has.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot catch Ctrl-C")]
fn catch_signals() {
    extern "system" fn count(_: u32) -> i32 {
        SIGNALS.fetch_add(1, Ordering::SeqCst);
        println!("interrupted");
        1
    }
    unsafe extern "system" {
        fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
    }
    // SAFETY: the handler has the documented signature.
    unsafe { SetConsoleCtrlHandler(count, 1) };
}
