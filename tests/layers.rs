//! The rules in ARCHITECTURE.md about what may import what, checked on the tokens of every source file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Each may import those before it.
const SHIMS: [&str; 6] = ["base", "model", "settings", "project", "resolve", "launch"];
const IACUP: [&str; 9] = [
    "sys", "trust", "net", "store", "sources", "fetch", "plan", "ops", "cli",
];
const FOR_CLI: [&str; 3] = ["sys", "ops", "cli"];
const MOST_FILES_WITH_METHODS: usize = 3;
/// What downloads a package or puts something into the store. Only `fetch` checks the policy
/// first, so no other layer may name these, even to import them under another name.
const WAYS_INTO_THE_STORE: [&str; 5] = [
    "install_artifact",
    "publish_module",
    "Verified",
    "open_archive",
    "remember_hashes",
];

/// Each file below a crate's `src/`, by its path from there. `lib.rs` and the executables belong to no layer.
fn sources(src: &str) -> Vec<(String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join(src);
    let paths = walkdir::WalkDir::new(&top)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
        .map(|path| {
            let name = path
                .strip_prefix(&top)
                .unwrap()
                .to_str()
                .unwrap()
                .replace('\\', "/");
            (name, fs::read_to_string(&path).unwrap())
        });
    let files: Vec<_> = files
        .filter(|(name, _)| name != "lib.rs" && !name.starts_with("bin/"))
        .collect();
    assert!(files.len() > 20, "{src} was not read");
    files
}

/// Calls `visit` with the tokens from each position to the end of their group.
fn walk(stream: TokenStream, visit: &mut impl FnMut(&[TokenTree])) {
    let tokens: Vec<_> = stream.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        visit(&tokens[index..]);
        if let TokenTree::Group(group) = token {
            walk(group.stream(), visit);
        }
    }
}

/// The tokens after `word::`.
fn after<'a>(tokens: &'a [TokenTree], word: &str) -> Option<&'a [TokenTree]> {
    let [
        TokenTree::Ident(first),
        TokenTree::Punct(a),
        TokenTree::Punct(b),
        rest @ ..,
    ] = tokens
    else {
        return None;
    };
    (first == word && a.as_char() == ':' && b.as_char() == ':').then_some(rest)
}

/// The top-level modules that the file at `name` reaches through `crate::`, or through enough of `super::`.
fn imported_layers(name: &str, text: &str) -> BTreeSet<String> {
    let depth = name.trim_end_matches("/mod.rs").split('/').count();
    let mut layers = BTreeSet::new();
    walk(text.parse().unwrap(), &mut |tokens| {
        let by_super = || (0..depth).try_fold(tokens, |tokens, _| after(tokens, "super"));
        match after(tokens, "crate")
            .or_else(by_super)
            .and_then(<[_]>::first)
        {
            Some(TokenTree::Group(list)) => {
                let items: Vec<_> = list
                    .stream()
                    .into_iter()
                    .map(|token| token.to_string())
                    .collect();
                layers.extend(
                    items
                        .split(|token| token == ",")
                        .filter_map(<[_]>::first)
                        .cloned(),
                );
            }
            other => layers.extend(other.map(ToString::to_string)),
        }
    });
    layers
}

fn forbidden_imports(order: &[&str], name: &str, text: &str) -> Vec<String> {
    let own = name.split('/').next().unwrap();
    let Some(rank) = order.iter().position(|layer| *layer == own) else {
        return vec![format!("{name} is in no layer")];
    };
    let allowed = if own == "cli" {
        &FOR_CLI
    } else {
        &order[..=rank]
    };
    let forbidden = imported_layers(name, text)
        .into_iter()
        .filter(|layer| !allowed.contains(&layer.as_str()));
    forbidden
        .map(|layer| format!("{name} imports {layer}"))
        .collect()
}

fn ways_around_fetch(name: &str, text: &str) -> Vec<String> {
    let mut ways = Vec::new();
    if name.starts_with("fetch/") || name.starts_with("store/") {
        return ways;
    }
    walk(text.parse().unwrap(), &mut |tokens| {
        if let TokenTree::Ident(word) = &tokens[0]
            && WAYS_INTO_THE_STORE.iter().any(|way| word == way)
        {
            ways.push(format!("{name} uses {word}"));
        }
    });
    ways
}

/// The types that `text` has an inherent `impl` block for.
fn types_with_methods(text: &str) -> BTreeSet<String> {
    let mut types = BTreeSet::new();
    let tokens: Vec<_> = text.parse::<TokenStream>().unwrap().into_iter().collect();
    for item in tokens.split(
        |token| matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace),
    ) {
        let words: Vec<String> = item.iter().map(ToString::to_string).collect();
        let header = words
            .iter()
            .skip_while(|word| !matches!(word.as_str(), "impl" | "fn"));
        let mut depth = 0;
        let outside_generics = header.filter(|word| {
            depth += i32::from(*word == "<") - i32::from(*word == ">");
            depth == 0 && *word != ">"
        });
        match &outside_generics.map(String::as_str).collect::<Vec<_>>()[..] {
            ["impl", path @ ..] if !path.contains(&"for") => {
                types.extend(path.last().map(ToString::to_string))
            }
            _ => {}
        }
    }
    types
}

#[test]
fn every_import_goes_down_the_layers() {
    for (src, order) in [("shims/src", &SHIMS[..]), ("src", &IACUP[..])] {
        let forbidden: Vec<_> = sources(src)
            .iter()
            .flat_map(|(name, text)| forbidden_imports(order, name, text))
            .collect();
        assert!(forbidden.is_empty(), "in {src}: {forbidden:#?}");
    }
}

#[test]
fn an_import_against_the_layers_is_found_however_it_is_written() {
    for (name, text) in [
        ("net/mod.rs", "use crate::store::Store;"),
        ("net/mod.rs", "use crate::{sys::files, store};"),
        ("net/mod.rs", "use super::store;"),
        ("net/client.rs", "fn f() { g(super::super::store::SHIM) }"),
        ("cli/mod.rs", "fn f() { m!(crate::store::SHIM) }"),
    ] {
        assert_eq!(
            forbidden_imports(&IACUP, name, text),
            [format!("{name} imports store")],
            "{text}"
        );
    }
    assert_eq!(
        forbidden_imports(&IACUP, "utils.rs", ""),
        ["utils.rs is in no layer"]
    );
    assert_eq!(
        forbidden_imports(
            &IACUP,
            "net/client.rs",
            "use super::Failure; // crate::store"
        ),
        [""; 0]
    );
}

#[test]
fn only_fetch_puts_anything_into_the_store() {
    let files = sources("src");
    let ways: Vec<_> = files
        .iter()
        .flat_map(|(name, text)| ways_around_fetch(name, text))
        .collect();
    assert!(ways.is_empty(), "{ways:#?}");

    // A function that had been renamed would pass unseen.
    for way in WAYS_INTO_THE_STORE {
        let is_used = files
            .iter()
            .any(|(name, text)| name.starts_with("fetch/") && text.contains(way));
        assert!(is_used, "fetch does not use {way}");
    }
}

#[test]
fn a_way_around_fetch_is_found_however_it_is_written() {
    for (text, way) in [
        ("fn f() { store::install_artifact(a) }", "install_artifact"),
        ("use crate::store::publish_module as put;", "publish_module"),
        ("fn f() { m!(Verified::fetch(a)) }", "Verified"),
        ("fn f() { all.map(open_archive) }", "open_archive"),
        (
            "use crate::store::{Store, remember_hashes};",
            "remember_hashes",
        ),
    ] {
        let expected = format!("ops/verify.rs uses {way}");
        assert_eq!(ways_around_fetch("ops/verify.rs", text), [expected]);
        assert!(ways_around_fetch("fetch/repair.rs", text).is_empty());
    }
}

#[test]
fn no_type_has_its_methods_in_more_than_a_few_files() {
    let sample =
        "impl<'a, T: Into<U>> a::One<'a, T> {} impl Display for Two {} fn f() -> impl Three {}";
    assert_eq!(Vec::from_iter(types_with_methods(sample)), ["One"]);
    let all = [sources("shims/src"), sources("src")].concat();
    let mut files: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, text) in &all {
        // Several modules have a type of their own called `Report`, for example.
        let declarations = |of: &String| {
            [
                format!("struct {of} "),
                format!("struct {of}<"),
                format!("enum {of} "),
            ]
        };
        let is_own = |of: &String| {
            declarations(of)
                .iter()
                .any(|declaration| text.contains(declaration))
        };
        types_with_methods(text)
            .into_iter()
            .filter(|of| !is_own(of))
            .for_each(|of| files.entry(of).or_default().push(name));
    }
    files.retain(|_, other_files| other_files.len() >= MOST_FILES_WITH_METHODS);
    assert!(files.is_empty(), "{files:#?}");
}

#[test]
fn only_the_command_line_writes_to_stdout() {
    for (name, text) in [sources("shims/src"), sources("src")]
        .concat()
        .iter()
        .filter(|(name, _)| !name.starts_with("cli/"))
    {
        walk(text.parse().unwrap(), &mut |tokens| {
            let is_stdout = after(tokens, "io")
                .and_then(<[_]>::first)
                .is_some_and(|next| next.to_string() == "stdout");
            let prints = matches!(tokens, [TokenTree::Ident(word), TokenTree::Punct(mark), ..] if (word == "println" || word == "print") && mark.as_char() == '!');
            assert!(!is_stdout && !prints, "{name} writes to stdout");
        });
    }
}
