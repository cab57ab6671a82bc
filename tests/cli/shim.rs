use std::env::consts::EXE_SUFFIX;
use std::io::Write;
use std::process::Stdio;

use iacup_testkit::executables::{foreign, header, host, program};
use iacup_testkit::{Run, Sandbox, Spawned};

use crate::with_terraform;

fn pinned() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7\n");
    sandbox
}

/// Runs `check` on a first use, which goes through the manager, and again on a warm home.
fn cold_and_warm(check: impl Fn(&Sandbox)) {
    let sandbox = pinned();
    check(&sandbox);
    check(&sandbox);
    assert_eq!(sandbox.vendor.count(".zip"), 1);
}

#[test]
fn a_shim_that_succeeds_adds_nothing_to_either_stream() {
    cold_and_warm(|sandbox| {
        drop(
            sandbox
                .run("GITHUB_ACTIONS=true CI=true terraform version -json")
                .prints("terraform 1.5.7"),
        )
    });
}

#[test]
fn exit_codes_are_the_tools_own() {
    cold_and_warm(|sandbox| {
        [2, 1, 0, 255]
            .iter()
            .for_each(|&code| drop(sandbox.run(&format!("terraform exit {code}")).exits(code)))
    });
}

#[test]
fn arguments_arrive_unchanged() {
    let arguments = [
        "", "a b", "x&y", "x^y", "%PATH%", "r[\"k\"]", "tail\\", "--", "--help", "+1.0.0", "é",
    ];
    let expected: String = arguments.map(|argument| format!("[{argument}]\n")).concat();
    cold_and_warm(|sandbox| {
        drop(
            Run::of(sandbox.line("", "terraform echo").args(arguments)).prints(expected.trim_end()),
        )
    });
    Run::of(
        pinned()
            .line("", "iacup -q exec terraform -- echo")
            .args(arguments),
    )
    .prints(expected.trim_end());
}

#[test]
fn stdin_is_left_for_the_tool() {
    cold_and_warm(|sandbox| {
        let mut running = Spawned::of(sandbox.line("", "terraform cat").stdin(Stdio::piped()));
        running
            .child()
            .stdin
            .take()
            .unwrap()
            .write_all(b"yes\n")
            .unwrap();
        running.finish().prints("yes");
    });
}

#[test]
fn a_choice_is_not_passed_on_to_children() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.write("other/.terraform-version", "1.9.8");
    sandbox
        .run("terraform +1.5.7 run other terraform version")
        .prints("terraform 1.9.8");
}

#[test]
fn with_nothing_chosen_it_says_how_to_pin() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox
        .run("terraform plan")
        .exits(125)
        .says("iacup pin terraform@VERSION")
        .says("which terraform --install");
    sandbox
        .run("terraform +one.two")
        .exits(125)
        .says("+one.two");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn automatic_installation_can_be_turned_off() {
    let sandbox = pinned();
    sandbox
        .run("IACUP_AUTO_INSTALL=false terraform")
        .exits(125)
        .says("iacup install");
    sandbox
        .run("TFENV_AUTO_INSTALL=false terraform")
        .exits(125)
        .says("automatic installation is off");
    sandbox
        .run("IACUP_AUTO_INSTALL=maybe terraform")
        .exits(125)
        .says("true or false");
    assert_eq!(sandbox.vendor.count(""), 0);
    sandbox
        .run("TFENV_AUTO_INSTALL=false IACUP_AUTO_INSTALL=true terraform")
        .prints("terraform 1.5.7");
}

#[test]
fn the_last_resort_is_a_native_program_on_path() {
    let mut sandbox = with_terraform(&[]);
    let second_home = sandbox.teammate().set_up();
    let folders = [
        sandbox.home.join("bin"),
        second_home.home.join("bin"),
        sandbox.home.join("bin"),
        ".".into(),
        sandbox.root.join("path"),
    ];
    sandbox.set("PATH", std::env::join_paths(folders).unwrap());
    sandbox.write_program(
        format!("terraform{EXE_SUFFIX}"),
        program(&host(), "from the repository"),
    );
    sandbox
        .run("terraform")
        .exits(125)
        .says("no other terraform on PATH");

    let on_path = sandbox.write_program(
        format!("../path/terraform{EXE_SUFFIX}"),
        program(&host(), "from PATH"),
    );
    sandbox.run("terraform").prints("from PATH");
    sandbox.run("terraform +system").prints("from PATH");
    sandbox.iacup("status").ok().shows("is not verified");
    sandbox.write_program(on_path, header(&foreign()));
    sandbox
        .run("terraform")
        .exits(125)
        .says(&format!("is built for {}", foreign()));
}

#[cfg(unix)]
mod on_unix {
    use std::ffi::OsStr;
    use std::io::{BufRead, BufReader};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::Command;

    use super::*;

    fn signal(name: &str, target: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -s {name} -- {target}")])
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn the_tool_takes_the_shims_process() {
        cold_and_warm(|sandbox| {
            let mut running = sandbox.spawn("", "terraform pid");
            let id = running.child().id();
            running.finish().prints(&id.to_string());
        });
    }

    #[test]
    fn each_signal_arrives_exactly_once() {
        for (name, group) in [("INT", "-"), ("TERM", "")] {
            cold_and_warm(|sandbox| {
                let mut running = Spawned::interruptible(
                    sandbox
                        .line("", "terraform signals")
                        .stdin(Stdio::piped())
                        .process_group(0),
                );
                BufReader::new(running.child().stdout.as_mut().unwrap())
                    .read_line(&mut String::new())
                    .unwrap();
                signal(name, &format!("{group}{}", running.child().id()));
                assert_eq!(running.finish().exits(7).stdout, "1\n");
            });
        }
    }

    #[test]
    fn death_by_a_signal_reaches_the_caller() {
        let sandbox = pinned();
        let mut running =
            Spawned::interruptible(sandbox.line("", "terraform signals").stdin(Stdio::piped()));
        BufReader::new(running.child().stdout.as_mut().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        signal("HUP", &running.child().id().to_string());
        assert_eq!(running.finish().output.status.signal(), Some(1));
    }

    #[test]
    fn arguments_need_not_be_utf8() {
        cold_and_warm(|sandbox| {
            let run = Run::of(
                sandbox
                    .line("", "terraform echo")
                    .arg(OsStr::from_bytes(b"\xff\xfe")),
            )
            .ok();
            assert_eq!(run.output.stdout, b"[\xff\xfe]\n");
        });
    }

    /// A shell stands in for the tool, since a Rust program ignores SIGPIPE before it could look.
    #[test]
    #[cfg(target_os = "linux")]
    fn sigpipe_is_left_as_the_caller_had_it() {
        for (trap, expected) in [("trap '' PIPE;", Some(0)), ("", None)] {
            let sandbox = with_terraform(&[]);
            sandbox
                .vendor
                .publish_real("terraform", "1.5.7", &std::fs::read("/bin/sh").unwrap());
            // Under a tool's name, the manager serves as the shim.
            std::os::unix::fs::symlink(sandbox.shim("iacup"), sandbox.path("terraform")).unwrap();
            for start in [
                "terraform +1.5.7",
                "./terraform +1.5.7",
                "iacup exec terraform@1.5.7 --",
            ] {
                for _cold_then_warm in 0..2 {
                    let script = format!("{trap} exec {start} -c 'kill -s PIPE $$; exit 0'");
                    let status = Run::of(sandbox.command("/bin/sh").args(["-c", &script]))
                        .output
                        .status;
                    assert_eq!(
                        (status.code(), status.signal()),
                        (expected, expected.is_none().then_some(13)),
                        "{script}"
                    );
                }
                sandbox.iacup("uninstall terraform@1.5.7").ok();
            }
        }
    }

    #[test]
    fn another_managers_shim_cannot_make_a_loop() {
        let sandbox = with_terraform(&[]);
        sandbox.write_program("../path/terraform", "#!/bin/sh\nexec terraform \"$@\"\n");
        sandbox
            .run("terraform")
            .exits(125)
            .says("keeps handing the call back");
    }

    #[test]
    fn a_link_under_another_name_works_and_the_shim_keeps_its_base_name() {
        let sandbox = pinned();
        std::os::unix::fs::symlink(sandbox.shim("terraform"), sandbox.path("tf")).unwrap();
        Run::of(&mut sandbox.command(sandbox.path("tf"))).prints("terraform 1.5.7");
        assert!(
            sandbox
                .shim("kustomize")
                .canonicalize()
                .unwrap()
                .ends_with("kustomize")
        );
    }
}
