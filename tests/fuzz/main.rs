//! Runs each fuzz target over its kept inputs: the fuzzer's seeds, and everything that it has found.

mod targets;

fn replay(name: &str, target: fn(&[u8])) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fuzz/inputs")
        .join(name);
    let inputs: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        println!("{}", input.display());
        target(&std::fs::read(input).unwrap());
    }
}

#[test]
fn kept_inputs_pass() {
    replay("versions", targets::versions);
    replay("pins", targets::pins);
    replay("hcl", targets::hcl);
    replay("modules", targets::modules);
    replay("replies", targets::replies);
    replay("archives", targets::archives);
    replay("sigstore", targets::sigstore);
}
