//! Mirrors and company networks, with real nginx, minisign and tinyproxy.

use anyhow::{Result, ensure};
use iacup_testkit::executables::host;
use iacup_testkit::{Sandbox, Server, archives};

use super::manual::{self, sh};
use super::providers::{THREE_PROVIDERS, plain};
use super::tools::write_kustomization;
use super::{KUSTOMIZE, Scenario, World, daemon};

pub const SCENARIOS: &[Scenario] = &[
    (
        "mirrors: from nginx and from a folder, an empty home gets through apply with no vendor",
        whole_job,
    ),
    (
        "mirrors: a changed archive, checksum list or manifest is refused by name",
        tampering,
    ),
    (
        "mirrors: clients keep to the last signed state during a refresh",
        refresh,
    ),
    (
        "mirrors: an install works through a proxy with a password and a private CA",
        proxy,
    ),
];

const SIGN: &str = "minisign -S -s ../mirror.key -m ../mirror/_iacup/manifest.json";

/// An empty home whose only source is `mirror`. Its proxy, the way to the vendor, is a port that is closed.
fn client(maker: &Sandbox, mirror: impl AsRef<std::ffi::OsStr>) -> Result<Sandbox> {
    let mut client = maker.teammate().set_up();
    let closed = Server::start();
    closed.stop();
    ["HTTPS_PROXY", "HTTP_PROXY"]
        .into_iter()
        .for_each(|name| client.set(name, closed.url()));
    client.set("IACUP_MIRROR", mirror);
    client.set(
        "IACUP_MIRROR_KEY",
        maker
            .read("../mirror.pub")
            .lines()
            .last()
            .unwrap_or_default(),
    );
    client.add_system_path();
    Ok(client)
}

fn whole_job(world: &World) -> Result<()> {
    world.publish_providers()?;
    let maker = world.sandbox(&[("terraform", "1.15.5"), ("kustomize", KUSTOMIZE)])?;
    maker.write(
        "iacup.toml",
        "[tools]\nterraform = \"1.15\"\nkustomize = \"latest\"\n",
    );
    maker.write("app/main.tf", THREE_PROVIDERS);
    write_kustomization(&maker);
    // The upload needs a bucket, and is not run.
    let [make, sign, _upload, install] = manual::commands("mirrors.md")?;
    sh(&maker, &make).ok();
    sh(&maker, &sign).ok().says("and its signature");
    maker.vendor.forget_requests();

    let (_nginx, url) = daemon::nginx(&maker)?;
    for (name, mirror) in [
        ("served", url.clone().into()),
        ("carried", maker.root.join("mirror").into_os_string()),
    ] {
        let client = client(&maker, mirror)?;
        client.write(format!("{name}/main.tf"), THREE_PROVIDERS);
        client.run_in(name, "terraform init").ok();
        client
            .run_in(name, "terraform apply -auto-approve")
            .ok()
            .shows("3 added");
        client.run("kustomize build .").ok().shows("demo-settings");
        client.iacup("list").ok().shows("the mirror's signature");
    }
    sh(&client(&maker, "")?, &install)
        .ok()
        .says("installed terraform 1.15.5");

    maker.write(
        "app/mirror.rc",
        format!("provider_installation {{\n  network_mirror {{\n    url = \"{url}\"\n  }}\n}}\n"),
    );
    plain(
        &maker,
        ("terraform", "1.15.5"),
        "app",
        "TF_CLI_CONFIG_FILE=mirror.rc init",
    )?
    .ok()
    .shows("verified checksum");
    ensure!(
        maker.vendor.count("") == 0,
        "the vendor was asked: {:?}",
        maker.vendor.requests()
    );
    Ok(())
}

/// A signed mirror of stand-ins, from a vendor of its own.
fn small_mirror(world: &World) -> Result<Sandbox> {
    let mut maker = Sandbox::new(&world.binaries).set_up();
    maker.add_system_path();
    maker.vendor.publish("terraform", "1.9.7");
    maker.vendor.publish("kustomize", "5.4.1");
    maker
        .vendor
        .publish_provider("registry.terraform.io/team/thing", "1.0.0");
    maker
        .iacup("mirror ../mirror terraform@1.9 kustomize@5 team/thing")
        .ok();
    let [_, sign, _, _] = manual::commands("mirrors.md")?;
    sh(&maker, &sign).ok();
    Ok(maker)
}

fn tampering(world: &World) -> Result<()> {
    let maker = small_mirror(world)?;
    let client = client(&maker, maker.root.join("mirror"))?;
    let kustomize = "github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.4.1";
    for (path, spec) in [
        (
            format!(
                "releases.hashicorp.com/terraform/1.9.7/terraform_1.9.7_{}.zip",
                host()
            ),
            "terraform",
        ),
        (
            "releases.hashicorp.com/terraform/1.9.7/terraform_1.9.7_SHA256SUMS".to_owned(),
            "terraform",
        ),
        (format!("{kustomize}/checksums.txt"), "kustomize"),
        ("_iacup/versions/kustomize.json".to_owned(), "kustomize"),
        (
            format!(
                "registry.terraform.io/v1/providers/team/thing/1.0.0/download/{}",
                host().replace('_', "/")
            ),
            "team/thing",
        ),
        ("_iacup/manifest.json".to_owned(), "kustomize"),
    ] {
        let original = std::fs::read(maker.path(format!("../mirror/{path}")))?;
        maker.write(format!("../mirror/{path}"), [&original[..], b"\n"].concat());
        client
            .iacup(&format!("install {spec}"))
            .exits(1)
            .says(&path);
        client
            .iacup("mirror ../mirror --verify")
            .exits(1)
            .says(&path);
        maker.write(format!("../mirror/{path}"), original);
    }
    // A whole release that is right in itself, and that nobody signed for.
    let added = maker.vendor.publish("kustomize", "5.9.9");
    for target in [added.asset(), &added.checksums.clone().unwrap_or_default()] {
        maker.write(
            format!("../mirror/{target}"),
            maker.vendor.get(target).unwrap_or_default(),
        );
    }
    client
        .iacup("install kustomize@5.9.9")
        .exits(1)
        .says("not covered by the mirror's signed manifest");
    ensure!(client.installed().is_empty());
    client.iacup("install terraform kustomize team/thing").ok();
    Ok(())
}

fn refresh(world: &World) -> Result<()> {
    let maker = small_mirror(world)?;
    let runs = |expected: [&str; 3]| {
        let client = client(&maker, maker.root.join("mirror"))?;
        client.run("terraform +latest").prints(expected[0]);
        client.run("kustomize +5.4.1").prints(expected[1]);
        client
            .iacup("list team/thing --remote")
            .ok()
            .shows(expected[2])
            .never_mentions("3.0.0");
        anyhow::Ok(())
    };
    let old = ["terraform 1.9.7", "kustomize 5.4.1", "1.0.0"];
    maker.vendor.publish("terraform", "1.9.8");
    maker
        .vendor
        .publish_provider("registry.terraform.io/team/thing", "2.0.0");
    let republished = archives::tar_gz(&[(
        "kustomize",
        &iacup_testkit::executables::program(&host(), "built again"),
    )]);
    maker
        .vendor
        .republish(&maker.vendor.publish("kustomize", "5.4.1"), republished);
    for specs in ["terraform@1.9 --refresh", "kustomize@5.4.1 team/thing"] {
        maker
            .iacup(&format!("mirror ../mirror {specs}"))
            .ok()
            .says("minisign -Sm");
        runs(old)?;
    }
    sh(&maker, SIGN).ok();
    runs(["terraform 1.9.8", "built again", "2.0.0"])?;
    maker
        .iacup("mirror ../mirror team/thing")
        .ok()
        .never_mentions("minisign");
    ensure!(std::fs::read_dir(maker.path("../mirror/_iacup/replaced"))?.count() == 0);
    Ok(())
}

fn proxy(world: &World) -> Result<()> {
    let mut sandbox = world.sandbox(&[("kustomize", KUSTOMIZE)])?;
    let (_proxy, port) = daemon::tinyproxy(&sandbox)?;
    let install = format!("install kustomize@{KUSTOMIZE} --force --verbose");
    sandbox.set("IACUP_RETRIES", "0");
    for login in ["", "builder:wr0ng@"] {
        sandbox.set("HTTPS_PROXY", format!("http://{login}127.0.0.1:{port}"));
        sandbox
            .iacup(&install)
            .exits(1)
            .says("HTTPS_PROXY")
            .never_mentions("wr0ng");
    }
    sandbox.set(
        "HTTPS_PROXY",
        format!("http://builder:s3cret@127.0.0.1:{port}"),
    );
    sandbox.iacup(&install).ok().never_mentions("s3cret");
    sandbox.run("kustomize +5 version").ok().shows(KUSTOMIZE);
    ensure!(
        sandbox
            .vendor
            .requests()
            .iter()
            .all(|request| !request.headers.contains_key("proxy-authorization"))
    );

    // NO_PROXY takes the mirror past a proxy that would refuse. 0.0.0.0 leads to the vendor, and unlike a loopback
    // address is not exempt by itself.
    sandbox.set("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
    sandbox.set(
        "IACUP_MIRROR",
        sandbox.vendor.mirror_url().replace("127.0.0.1", "0.0.0.0"),
    );
    sandbox.set("NO_PROXY", "0.0.0.0");
    sandbox.iacup(&install).ok();
    sandbox.env.remove("NO_PROXY");
    sandbox.iacup(&install).exits(1).says("407");
    Ok(())
}
