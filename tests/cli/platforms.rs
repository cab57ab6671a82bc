use iacup_testkit::executables::{PLATFORMS, foreign, host};

use crate::{bare, with_terraform};

#[test]
fn an_unsupported_platform_is_refused_before_any_request() {
    let sandbox = with_terraform(&["1.5.7"]);
    for platform in ["linux_ppc64le", "linux_arm", "freebsd_amd64", "darwin_386"] {
        sandbox
            .iacup(&format!("install terraform@1.5.7 --platform {platform}"))
            .exits(1)
            .says(platform)
            .says("supported: darwin_amd64");
    }
    sandbox.write(
        "iacup.toml",
        "[tools]\nterraform = { version = \"1.5.7\", arch = \"ppc64le\" }\n",
    );
    sandbox
        .run("terraform")
        .exits(125)
        .says("iacup.toml:2: unsupported CPU `ppc64le`");
    assert_eq!(sandbox.vendor.count(""), 0);
    sandbox.write("iacup.toml", "");
    sandbox.run("terraform +1.5.7").prints("terraform 1.5.7");
}

#[test]
fn every_platforms_build_sits_beside_the_others() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_all("kustomize", &["5.1.1", "5.8.1"]);
    for platform in PLATFORMS {
        sandbox
            .iacup(&format!(
                "install terraform@1.5.7 kustomize@5.1.1 kustomize@5.8.1 --platform {platform}"
            ))
            .ok();
    }
    assert_eq!(sandbox.installed().len(), 24);
    assert!(
        sandbox
            .home
            .join("tools/kustomize/5.8.1/windows_arm64/kustomize.exe")
            .is_file()
    );
    sandbox.run("terraform +1.5.7").prints("terraform 1.5.7");
}

#[test]
fn a_missing_build_is_refused_with_those_that_exist_and_the_way_out() {
    let sandbox = bare();
    sandbox.vendor.publish_for(
        "terraform",
        "0.12.20",
        &["darwin_amd64", "linux_386", "linux_amd64", "linux_arm"],
    );
    sandbox.write(".terraform-version", "0.12.20\n");
    sandbox
        .iacup("install --platform darwin_arm64")
        .exits(1)
        .says("error: terraform 0.12.20 has no build for darwin_arm64\n  pinned by .terraform-version:1\n")
        .says("published for: darwin_amd64, linux_386, linux_amd64\n")
        .says("Rosetta 2")
        .says("iacup pin terraform@0.12.20 --emulate");
    sandbox
        .iacup("install --platform linux_arm64")
        .exits(1)
        .says("no build for linux_arm64");
    assert_eq!(sandbox.vendor.count(".zip"), 0);

    sandbox.iacup("pin terraform@0.12.20 --emulate").ok();
    assert_eq!(
        sandbox.read("iacup.toml"),
        "[tools]\nterraform = { emulate = true }\n"
    );
    sandbox.iacup("install --platform darwin_arm64").ok();
    assert_eq!(sandbox.installed(), ["terraform 0.12.20 darwin_amd64"]);
}

#[test]
fn an_installed_foreign_build_is_never_used_unasked() {
    let sandbox = with_terraform(&[]);
    sandbox
        .vendor
        .publish_for("terraform", "1.5.7", &[&foreign()]);
    sandbox
        .iacup(&format!("install terraform@1.5.7 --platform {}", foreign()))
        .ok();
    sandbox
        .run("terraform +1.5.7")
        .exits(125)
        .says(&format!("has no build for {}", host()));
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod on_linux_amd64 {
    use iacup_testkit::Run;

    use crate::with_terraform;

    #[test]
    fn setarch_is_honoured() {
        let sandbox = with_terraform(&["1.5.7"]);
        Run::of(
            sandbox
                .command("/usr/bin/setarch")
                .arg("i686")
                .arg(sandbox.binaries.iacup())
                .args(["install", "terraform@1.5.7"]),
        )
        .ok();
        assert_eq!(sandbox.installed(), ["terraform 1.5.7 linux_386"]);
    }

    #[test]
    fn emulate_prefers_a_native_build_and_status_warns_of_a_foreign_one() {
        let sandbox = with_terraform(&["1.5.7"]);
        sandbox
            .vendor
            .publish_for("terraform", "0.11.0", &["linux_386"]);
        sandbox
            .iacup("install terraform@1.5.7 terraform@0.11.0 --platform linux_386")
            .ok();
        sandbox.iacup("pin terraform@1.5.7 --emulate").ok();
        sandbox.run("terraform").prints("terraform 1.5.7");
        sandbox.iacup("pin terraform@0.11.0").ok();
        sandbox
            .iacup("which terraform")
            .ok()
            .shows("0.11.0/linux_386");
        sandbox
            .iacup("status")
            .ok()
            .shows("linux_386 build is not native");
    }

    #[test]
    fn arch_is_refused_unless_the_machine_can_run_it() {
        let sandbox = with_terraform(&["1.5.7"]);
        sandbox.iacup("pin terraform@1.5.7 --arch arm64").ok();
        // The kernel starts even a bare header if an emulator is registered for it.
        let header =
            sandbox.write_program("arm64", iacup_testkit::executables::header("linux_arm64"));
        let has_emulator = sandbox.command(header).output().is_ok();
        let run = sandbox.iacup("install");
        if has_emulator {
            run.ok().says("is not native");
        } else {
            run.exits(1)
                .says("machine cannot run terraform 1.5.7 (linux_arm64)");
            assert_eq!(sandbox.vendor.count(".zip"), 0);
        }
    }

    #[test]
    fn a_file_that_the_kernel_refuses_exits_125_and_is_not_given_to_a_shell() {
        let sandbox = with_terraform(&["1.5.7"]);
        sandbox
            .iacup("install terraform@1.5.7 --platform linux_386")
            .ok();
        sandbox
            .run("IACUP_ARCH=386 terraform +1.5.7")
            .exits(125)
            .says("cannot start");
    }

    #[test]
    fn tfenv_arch_yields_to_our_own_settings() {
        let sandbox = with_terraform(&["1.5.7"]);
        let platform = || {
            sandbox
                .run("TFENV_ARCH=386 iacup status --json")
                .ok()
                .json()["directories"][0]["tools"][0]["platform"]
                .clone()
        };
        sandbox.write(".terraform-version", "1.5.7");
        assert_eq!(platform(), "linux_386");
        sandbox.iacup("pin terraform@1.5.7 --arch amd64").ok();
        assert_eq!(platform(), "linux_amd64");
    }
}
