//! The shim around `init`, with a stand-in. `cargo xtask e2e init` compares it with the real tools.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use iacup_testkit::executables::host;
use iacup_testkit::{Sandbox, Spawned};

use crate::with_terraform;

const LOCK: &str = ".terraform.lock.hcl";

fn root() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/null", "3.3.0");
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox.write("main.tf", "resource \"null_resource\" \"it\" {}\n");
    sandbox
}

/// An `init` that is running. It counts signals until its stdin closes, and then exits 7.
fn started(sandbox: &Sandbox, tool: &str) -> Spawned {
    let mut command = sandbox.line("", &format!("STAND_IN_INIT=signals {tool} init"));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut init = Spawned::interruptible(command.stdin(Stdio::piped()));
    BufReader::new(init.child().stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    init
}

fn private_folders(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(sandbox.root.join("tmp"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn a_failed_init_leaves_nothing_and_keeps_its_exit_status() {
    let sandbox = root();
    sandbox
        .run("STAND_IN_INIT=exit,42 terraform init")
        .exits(42)
        .never_mentions("iacup");
    assert!(!sandbox.path(LOCK).exists() && !sandbox.path(".terraform").exists());
    assert!(private_folders(&sandbox).is_empty());
}

#[test]
fn the_loopback_registry_relays_replies_only_below_its_secret_path() {
    let sandbox = root();
    sandbox.vendor.publish("tofu", "1.12.0");
    sandbox
        .vendor
        .publish_provider("registry.opentofu.org/hashicorp/null", "3.3.0");
    let path = format!("hashicorp/null/3.3.0/download/{}", host().replace('_', "/"));
    let packages = serde_json::json!({ "other_cpu": { "hashes": ["h1:other"] } });
    sandbox.vendor.edit_json(
        &format!("registry.opentofu.org/v1/providers/{path}"),
        |reply| reply["packages"] = packages,
    );

    let init = started(&sandbox, "tofu +1.12.0");
    // This OpenTofu locks the hashes under `packages`, so it must see the reply itself.
    assert!(!sandbox.path(LOCK).exists());
    let folder = &private_folders(&sandbox)[0];
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o077,
        0
    );
    let config = sandbox.read(folder.join("cli.tfrc"));
    let (address, base) = config
        .split("\"http://")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap()
        .split_once('/')
        .unwrap();
    let get = |path: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET /{path} HTTP/1.1\r\nHost: it\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut reply))
            .unwrap();
        reply
    };
    assert!(get(&format!("{base}{path}")).contains("h1:other"));
    assert!(
        get(&format!(
            "{}/{}{path}",
            "0".repeat(64),
            base.split_once('/').unwrap().1
        ))
        .starts_with("HTTP/1.1 404")
    );
    init.finish().exits(7);
}

#[test]
fn a_cli_configuration_that_iacup_cannot_use_never_sends_it_elsewhere() {
    let sandbox = root();
    for (text, cause) in [
        (
            "provider_installation {\n  network_mirror {\n",
            "own.rc:3: syntax error",
        ),
        (
            "provider_installation {\n  oci_mirror {\n  }\n}\n",
            "own.rc:2: iacup cannot use this `oci_mirror`",
        ),
        (
            "provider_installation {\n  network_mirror {}\n  direct {}\n}\n",
            "cannot use this `network_mirror`",
        ),
        (
            "provider_installation {\n  direct { exclude = [\"*/*\"] }\n}\n",
            "lets no registry",
        ),
    ] {
        sandbox.write("own.rc", text);
        for command in ["lock", "mirror ../mirror", "install hashicorp/null"] {
            sandbox
                .run(&format!("TF_CLI_CONFIG_FILE=own.rc iacup {command}"))
                .exits(1)
                .says(cause);
        }
        sandbox
            .run("TF_CLI_CONFIG_FILE=own.rc terraform init")
            .prints("terraform 1.5.7");
        assert_eq!(sandbox.vendor.count("null"), 0);
    }
    // As an editor on Windows saves it.
    sandbox.write(
        "own.rc",
        "\u{feff}provider_installation {\r\n\tdirect {} # all\r\n}",
    );
    sandbox.run("TF_CLI_CONFIG_FILE=own.rc iacup lock").ok();
}

#[test]
#[cfg(unix)]
fn links_that_cannot_be_restored_are_an_error_that_names_the_cause() {
    let sandbox = root();
    sandbox.run("terraform init").ok();
    sandbox.iacup("uninstall hashicorp/null@3.3.0").ok();
    sandbox.run("IACUP_OFFLINE=1 terraform version").ok();
    sandbox
        .run("IACUP_OFFLINE=1 terraform apply")
        .exits(125)
        .says("offline")
        .says("links to it in a home that lacks it");
    sandbox.run("terraform apply").prints("terraform 1.5.7");
    assert_eq!(sandbox.installed().len(), 2);
}

#[cfg(unix)]
mod signals {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    fn send(signal: &str, target: &str) {
        assert!(
            Command::new("kill")
                .args([signal, "--", target])
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn each_reaches_the_tool_once_whether_it_is_sent_to_the_shim_or_to_its_group() {
        let sandbox = root();
        for (signal, prefix) in [("-INT", ""), ("-TERM", ""), ("-INT", "-"), ("-TERM", "-")] {
            let mut init = started(&sandbox, "terraform");
            std::thread::sleep(Duration::from_millis(300));
            send(signal, &format!("{prefix}{}", init.child().id()));
            // A second one would have come by now.
            std::thread::sleep(Duration::from_millis(1500));
            assert_eq!(init.finish().exits(7).stdout, "1\n", "{signal} {prefix}");
        }
    }

    #[test]
    fn a_tool_that_dies_of_one_ends_the_shim_in_the_same_way() {
        let sandbox = root();
        let mut init = started(&sandbox, "terraform");
        let stdin = init.child().stdin.take();
        send("-HUP", &init.child().id().to_string());
        assert_eq!(init.finish().output.status.signal(), Some(1));
        assert!(
            stdin.is_some() && !sandbox.path(LOCK).exists() && private_folders(&sandbox).is_empty()
        );
    }

    #[test]
    fn no_child_outlives_a_killed_shim() {
        let sandbox = root();
        let mut init = started(&sandbox, "terraform");
        let _stdin = init.child().stdin.take();
        std::thread::sleep(Duration::from_millis(300));
        send("-KILL", &init.child().id().to_string());
        // Its output ends only once the tool, whose stdin is still open, has died too.
        assert_eq!(init.finish().stdout, "");
    }
}
