//! Help, completions, colour, closed pipes and foreign text.

use clap::CommandFactory;
use iacup_testkit::{Fault, Run};

use crate::{bare, with_terraform};

/// Every command that does something, such as `pin` and `self update`.
pub fn commands() -> Vec<String> {
    let names = |command: &clap::Command| match command.has_subcommands() {
        true => command
            .get_subcommands()
            .map(|inner| format!("{} {}", command.get_name(), inner.get_name()))
            .collect(),
        false => vec![command.get_name().to_owned()],
    };
    iacup::Cli::command()
        .get_subcommands()
        .flat_map(names)
        .collect()
}

#[test]
fn every_command_has_examples_in_its_help() {
    let sandbox = bare();
    for command in commands() {
        let help = sandbox.iacup(&format!("{command} --help")).ok().stdout;
        let (_, examples) = help
            .split_once("Examples:\n")
            .unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!(" {command}")), "{help}");
    }
}

#[test]
fn completions_need_no_home_and_no_sound_configuration() {
    let sandbox = bare();
    sandbox.configure("not TOML");
    for shell in ["bash", "zsh", "fish", "powershell"] {
        sandbox
            .iacup(&format!("completions {shell}"))
            .ok()
            .shows("outdated")
            .shows("dry-run");
    }
    sandbox.iacup("completions csh").exits(2).says("powershell");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.iacup("install").ok();
    for arguments in [
        "--help",
        "completions zsh",
        "list",
        "status --json",
        "doctor",
        "outdated",
        "prune",
        "verify",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        Run::of(
            sandbox
                .line("", &format!("iacup {arguments}"))
                .stdout(writer),
        )
        .prints("");
    }
    let (_, writer) = std::io::pipe().unwrap();
    let export = format!(
        "iacup export --platform {} --output -",
        iacup_testkit::executables::host()
    );
    Run::of(sandbox.line("", &export).stdout(writer))
        .ok()
        .never_mentions("pipe");
}

#[test]
fn no_color_wins_over_forced_colour() {
    let sandbox = bare();
    for arguments in ["which terraform", "no-such-command"] {
        sandbox
            .run(&format!("CLICOLOR_FORCE=1 iacup {arguments}"))
            .says("\x1b[");
        sandbox
            .run(&format!("CLICOLOR_FORCE=1 NO_COLOR=1 iacup {arguments}"))
            .says("error:")
            .never_mentions("\x1b");
        sandbox
            .iacup(arguments)
            .says("error:")
            .never_mentions("\x1b");
    }
}

#[test]
fn control_characters_from_a_repository_are_escaped() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write("iacup.toml", "[tools]\nkustomize = \"\\u001b[2J\"\n");
    if cfg!(unix) {
        sandbox.write("dir\x1b[2J/.terraform-version", "1.5.7");
    }
    for arguments in [
        "status -r",
        "doctor -r",
        "outdated -r",
        "prune . --verbose",
        "lock -r",
        "install -r",
    ] {
        let run = sandbox.iacup(arguments).never_mentions("\x1b");
        assert!(
            (run.stdout + &run.stderr).contains("\\u{1b}[2J"),
            "{arguments}"
        );
    }
}

#[test]
fn control_characters_from_a_server_are_escaped() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7");
    let list = ["0", "1"]
        .map(|digit| format!("{}  \x1b[2J\n", digit.repeat(64)))
        .concat();
    sandbox.vendor.fail_always(
        "SHA256SUMS.72D7468F.sig",
        Fault::Body(sandbox.vendor.signer.sign(list.as_bytes())),
    );
    sandbox.vendor.put(
        "releases.hashicorp.com/terraform/1.5.7/terraform_1.5.7_SHA256SUMS",
        list,
    );
    sandbox
        .iacup("install")
        .exits(1)
        .says("\\u{1b}[2J")
        .never_mentions("\x1b");
    sandbox
        .iacup("doctor")
        .exits(1)
        .shows("\\u{1b}[2J")
        .never_mentions("\x1b");
}

#[test]
fn another_managers_command_is_answered_with_ours() {
    let sandbox = bare();
    sandbox
        .iacup("use 1.5.7")
        .exits(2)
        .says("iacup pin")
        .says("iacup default")
        .never_mentions("self");
    sandbox
        .iacup("list-remote")
        .exits(2)
        .says("iacup list TOOL --remote");
    sandbox.iacup("instal").exits(2).says("install");
    sandbox
        .iacup("self remove")
        .exits(2)
        .says("iacup self uninstall")
        .never_mentions("iacup uninstall");
    sandbox
        .iacup("self upgrade")
        .exits(2)
        .says("iacup self update")
        .never_mentions("lock");
    sandbox.iacup("self use").exits(2).never_mentions("pin");
}
