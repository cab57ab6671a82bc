//! A seeded property: in every format and however a file is saved, an upgrade changes no byte but the version's.

use rand::prelude::{Rng, SeedableRng, SliceRandom, StdRng};

use super::{AWS, project, upgrade};

/// `<old|new>` is what must change. Everything else is there to be mistaken for it.
const FORMATS: [(&str, &str); 17] = [
    (
        ".terraform-version",
        "# 1.5.5\n \t<1.5.5|1.9.8>  # 1.5.5\n\n<1.5.5|1.9.8>\n",
    ),
    (".terraform-version", "\"v<1.5.5|1.9.8>\"\n"),
    (".tfswitchrc", "<1.5.5|1.9.8>\n"),
    (
        ".tool-versions",
        "terraform-x 1.5.5\n#terraform 1.5.5\nterraform\t<1.5.5|1.9.8> 1.5.5 # 1.5.5\n",
    ),
    (".tool-versions", "terraform prefix:<1.5|1.9>\n"),
    (
        "iacup.toml",
        "# terraform = \"1.5.5\"\n[tools]\n\"terraform\"='<1.5.5|1.9.8>'   # 1.5.5\n",
    ),
    (
        "iacup.toml",
        "[tools.terraform]\nemulate=true\nversion = \"\"\"~> <1.5.2|1.9.0>\"\"\"\n",
    ),
    (
        "mise.toml",
        "tools = { jq = \"1.5.5\", terraform = [\"<1.5.5|1.9.8>\", \"1.4\"] }\n[env]\nterraform = \"1.5.5\"\n",
    ),
    (
        "mise.toml",
        "[tools]\n\"aqua:hashicorp/terraform\" = { prefix = \"<1.5|1.9>\", note = \"1.5\" }\n",
    ),
    (
        ".config/mise/config.toml",
        "tools.terraform = [\n  # 1.5.5\n  \"<1.5.5|1.9.8>\",\n]\n",
    ),
    (
        "main.tf",
        "terraform {\n  /* \"~> 1.5.0\" */ required_version=\"~>  <1.5.0|1.9.0>\" // \"~> 1.5.0\"\n}\nlocals {\n  required_version = \"~> 1.5.0\"\n}\n",
    ),
    (
        "main.tf",
        "terraform {\n  required_version = <<V1\n>= 1.5, < <1.6|1.10>\nV1\n}\n",
    ),
    (
        "main.tf",
        "terraform {\n  required_providers {\n    other = { source = \"hashicorp/other\", version = \"~> 3.1\" }\n    cloud = {\n      \"version\" : \"~> <3.1|4.0>\"\n      source = \"hashicorp/aws\"\n    }\n  }\n}\n",
    ),
    (
        "main.tf",
        "provider \"aws\" {\n  region = \"3.1.0\"\n  version = \"<3.1.0|4.3.1>\"\n}\n",
    ),
    (
        "main.tf.json",
        "{\"terraform\":{\"required_version\":\"\\u003e= 1.5, \\u003c <1.6|1.10>\",\"required_providers\":{\"other\":{\"version\":\"~\\u003e 3.1\"},\"aws\":{\"version\":\"~\\u003e <3.1|4.0>\"}}}}\n",
    ),
    (
        "main.tf.json",
        "{\n  \"//\": \"~> 1.5.0\",\n  \"terraform\": [{\n    \"required_version\":\n      \"~> <1.5.0|1.9.0>\"\n  }]\n}\n",
    ),
    (
        "terragrunt.hcl",
        "inputs = { terraform_version_constraint = \"= 1.5.5\" }\nterraform_version_constraint = \"= <1.5.5|1.9.8>\"\n",
    ),
];

/// The old text or the new.
fn side(template: &str, index: usize) -> String {
    let change = regex_lite::Regex::new(r"<([0-9.]+)\|([0-9.]+)>").unwrap();
    change
        .replace_all(template, ["$1", "$2"][index])
        .into_owned()
}

/// The same `seed` saves both texts in the same way.
fn saved(name: &str, text: &str, seed: u64) -> Vec<u8> {
    let random = &mut StdRng::seed_from_u64(seed);
    let endings = *[
        &["\n"][..],
        &["\r\n"],
        &["\r"],
        &["\n", "\r\n"],
        &["\r\n", "\r\r\n"],
    ]
    .choose(random)
    .unwrap();
    let comment = if name.ends_with(".json") {
        ""
    } else {
        ["", "# caf\u{e9} 1.5.5\n"].choose(random).unwrap()
    };
    let mut text = String::from_iter(
        [comment, text]
            .concat()
            .lines()
            .flat_map(|line| [line, endings.choose(random).unwrap()]),
    );
    if random.gen_bool(0.3) && text.lines().count() > 1 {
        text.truncate(text.trim_end().len());
    }
    let (marked, latin) = (format!("\u{feff}{text}"), || text.chars().map(|c| c as u8));
    match random.gen_range(0..8) {
        0 => marked.into(),
        1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        3 | 4 => latin().collect(),
        // An editor added the mark to a file that is not UTF-8, or to one that had it already.
        5 => "\u{feff}".bytes().chain(latin()).collect(),
        6 => format!("\u{feff}{marked}").into(),
        _ => text.into(),
    }
}

#[test]
fn only_the_version_changes() {
    let (sandbox, mut expected) = (project(), Vec::new());
    sandbox
        .vendor
        .publish_provider(&AWS.replace("aws", "other"), "3.2.0");
    for (seed, (name, template)) in (0..).zip(FORMATS.iter().cycle().take(FORMATS.len() * 16)) {
        let path = format!("{seed}/{name}");
        sandbox.write(&path, saved(name, &side(template, 0), seed));
        expected.push((path, saved(name, &side(template, 1), seed)));
    }
    upgrade(
        &sandbox,
        "",
        "--recursive --constraints terraform hashicorp/aws",
    );
    let files = sandbox.files();
    for (path, bytes) in &expected {
        assert_eq!(
            files[path].escape_ascii().to_string(),
            bytes.escape_ascii().to_string(),
            "{path}"
        );
    }
    assert_eq!(files.len(), expected.len() + 1);
}
