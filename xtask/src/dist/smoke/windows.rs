//! What only Windows has: one command line, 32-bit exit codes, jobs, the registry, and programs that lock their file.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use iacup_testkit::{Run, Spawned, executables, wait_until};

use super::Trial;
use super::wine::windows_path;
use crate::workspace;

type Check = (&'static str, fn(&Trial<'_>) -> Result<()>);

pub const CHECKS: [Check; 6] = [
    (
        "the command line arrives untouched, and all 32 bits of the exit code come back",
        line_and_code,
    ),
    ("Ctrl-C is left to the tool", interrupt),
    ("killing the shim ends the tool", kill),
    ("a running shim is replaced", replace_while_running),
    (
        "the registry's PATH is edited by whole entries, and restored",
        registry,
    ),
    ("a company's CA in the system store is trusted", company_ca),
];

fn batch(trial: &Trial<'_>, lines: &str) -> Run {
    trial.sandbox.write(
        "script.bat",
        format!("@echo off\n{lines}\n").replace('\n', "\r\n"),
    );
    trial.run(Path::new("cmd"), &["/c", "script.bat"])
}

fn line_and_code(trial: &Trial<'_>) -> Result<()> {
    const TYPED: &str = r#"line  -var="a"="b ""c"""   "plain" 'x y' \\\"z"#;
    trial.downloaded(&["setup", "--no-modify-path"]).ok();
    let [terraform, iacup] =
        ["terraform", "iacup"].map(|name| format!("\"{}\"", windows_path(&trial.placed(name))));
    for start in [
        &terraform,
        &terraform,
        &format!("{terraform} \"+1.5.7\""),
        &format!("{iacup} exec terraform --"),
    ] {
        let run = batch(trial, &format!("{start} {TYPED}")).ok();
        assert!(
            run.stdout
                .trim_end()
                .ends_with(&format!("terraform.exe\" {TYPED}")),
            "{}",
            run.stdout
        );
    }
    batch(
        trial,
        &format!("{terraform} exit 305419896\necho code %ERRORLEVEL%"),
    )
    .shows("code 305419896");
    Ok(())
}

/// A shim in a process group of its own, whose tool has started and waits for its stdin to close.
fn long_call(trial: &Trial<'_>) -> Result<(Spawned, Lines<BufReader<ChildStdout>>)> {
    trial.downloaded(&["setup", "--no-modify-path"]).ok();
    trial.downloaded(&["install"]).ok();
    let mut command = trial
        .machine
        .command(&trial.sandbox, &trial.placed("terraform"));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut shim = Spawned::of(command.arg("signals").stdin(Stdio::piped()));
    let mut lines = BufReader::new(shim.child().stdout.take().context("no stdout")?).lines();
    assert_eq!(lines.next().transpose()?.as_deref(), Some("ready"));
    Ok((shim, lines))
}

fn interrupt(trial: &Trial<'_>) -> Result<()> {
    let (mut shim, mut lines) = long_call(trial)?;
    workspace::run(
        Command::new("bash").args(["-c", &format!("kill -INT -- -{}", shim.child().id())]),
    )?;
    assert_eq!(lines.next().transpose()?.as_deref(), Some("interrupted"));
    shim.finish().exits(7);
    assert_eq!(lines.next().transpose()?.as_deref(), Some("1"));
    Ok(())
}

fn kill(trial: &Trial<'_>) -> Result<()> {
    let (mut shim, lines) = long_call(trial)?;
    let _held_open = shim.child().stdin.take();
    shim.kill();
    let reader = std::thread::spawn(|| lines.count());
    wait_until("the tool has ended and closed its stdout", || {
        reader.is_finished()
    });
    Ok(())
}

fn replace_while_running(trial: &Trial<'_>) -> Result<()> {
    let (shim, _lines) = long_call(trial)?;
    let program = fs::read(trial.placed("iacup"))?;
    let new_shim =
        executables::labelled(iacup::carried_shim(&program).context("no shim")?, "newer");
    // With its first frame spoilt, the program is found to carry the one appended to it.
    let frame = iacup::framed_shim(&fs::read(trial.placed("terraform"))?);
    let at = program
        .windows(64)
        .position(|window| window == &frame[..64])
        .context("no frame")?;
    let newer = [
        &program[..at],
        b"x",
        &program[at + 1..],
        &iacup::framed_shim(&new_shim),
    ]
    .concat();
    trial
        .run(
            &trial.sandbox.write("newer/iacup.exe", newer),
            &["setup", "--no-modify-path"],
        )
        .ok()
        .says("terraform");
    assert!(
        fs::read(trial.placed("terraform"))? == new_shim,
        "the shim is still the old one"
    );
    trial
        .run(&trial.placed("terraform"), &["exit", "2"])
        .exits(2);
    shim.finish().exits(7);
    Ok(())
}

fn registry(trial: &Trial<'_>) -> Result<()> {
    let reg = |verb, more: &[&str]| {
        trial
            .run(
                Path::new("reg"),
                &[&[verb, r"HKCU\Environment", "/v", "Path"], more].concat(),
            )
            .ok()
            .stdout
    };
    let bin = windows_path(&trial.sandbox.home.join("bin"));
    let others = format!(r"%USERPROFILE%\tools;{bin}-old;");
    reg("add", &["/f", "/t", "REG_EXPAND_SZ", "/d", &others]);
    let before = reg("query", &[]);
    trial.downloaded(&["setup"]).ok().says("added it to PATH");
    trial
        .downloaded(&["setup"])
        .ok()
        .never_mentions("added it to PATH");
    assert_eq!(
        reg("query", &[]),
        before.replace(&others, &format!("{bin};{others}"))
    );
    trial.downloaded(&["self", "uninstall", "--yes"]).ok();
    assert_eq!(reg("query", &[]), before);

    reg("add", &["/f", "/t", "REG_DWORD", "/d", "7"]);
    trial
        .downloaded(&["setup"])
        .exits(1)
        .says("it is not a string");
    assert!(reg("query", &[]).contains("REG_DWORD"));
    reg("delete", &["/f"]);
    Ok(())
}

fn company_ca(trial: &Trial<'_>) -> Result<()> {
    let install = || {
        let mut command = trial
            .machine
            .command(&trial.sandbox, &trial.placed("iacup"));
        Run::of(command.arg("install").env_remove("SSL_CERT_FILE"))
    };
    trial.downloaded(&["setup", "--no-modify-path"]).ok();
    install().exits(1).says("trust store");
    trial
        .run(
            &trial.sandbox.write("stand-in.exe", trial.stand_in),
            &["trust", "../authority.pem"],
        )
        .ok();
    install().ok();
    Ok(())
}
