//! Seeded properties of the version, constraint and pin parsers.

use std::path::Path;

use iacup_shims::base::hcl::{HclFile, ItemFilter};
use iacup_shims::base::{TextFile, printable};
use iacup_shims::model::{Constraint, Request, Tool, Version};
use iacup_shims::project::{IacupLock, ProjectFile, tool_versions, version_file};
use iacup_shims::settings::Config;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const VERSION: &str = "[0-2]\\.(0|1|9|10)\\.[0-2](-(alpha|rc|rc\\.)(1|2|10))?";
const TERM: &str = " ?(=|!=|>|>=|<|<=|~>|) ?v?[0-2](\\.(0|1|9|10)(\\.[0-2](\\.[01])?)?)? ?";
const NOISE: &str = "(terraform|required_version|latest:|\\[tools\\]|<<E\n|E\n|\\$\\{|%\\{ if|/\\*|[-+.,:=~<>!v019é \t\r\n#\"'\\\\(){}\\[\\]\u{0}\u{feff}]){0,40}";

fn version() -> impl Strategy<Value = Version> {
    VERSION.prop_map(|text| text.parse().unwrap())
}

fn file(name: &str, bytes: Vec<u8>) -> iacup_shims::base::Result<TextFile> {
    TextFile::decode(Path::new(name), bytes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_version_prints_as_it_was_written(text in VERSION) {
        prop_assert_eq!(format!("v{text}").parse::<Version>().unwrap().to_string(), text);
    }

    #[test]
    fn versions_are_totally_ordered(a in version(), b in version(), c in version()) {
        prop_assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
        prop_assert_eq!(a.cmp(&b).is_eq(), a == b);
        prop_assert!(!(a <= b && b <= c) || a <= c);
        prop_assert!(a <= a.without_prerelease());
    }

    #[test]
    fn a_constraint_holds_when_each_term_does_and_has_one_normal_form(mut terms in prop::collection::vec(TERM, 1..4), version in version()) {
        let (whole, version) = (terms.join(",").parse::<Constraint>().unwrap(), version.without_prerelease());
        prop_assert_eq!(whole.admits(&version), terms.iter().all(|term| term.parse::<Constraint>().unwrap().admits(&version)));
        terms.reverse();
        prop_assert_eq!(terms.join(",").parse::<Constraint>().unwrap().to_string(), whole.to_string());
        prop_assert_eq!(whole.to_string().parse::<Constraint>().unwrap(), whole);
    }

    #[test]
    fn the_pessimistic_operator_is_a_range(major in 0..3_u64, minor in 0..11_u64, patch in 0..3_u64, version in version()) {
        let admits = |text: String| text.parse::<Constraint>().unwrap().admits(&version);
        let (short, long) = (format!("{major}.{minor}"), format!("{major}.{minor}.{patch}"));
        prop_assert_eq!(admits(format!("~> {long}")), admits(format!(">= {long}, < {major}.{}", minor + 1)));
        prop_assert_eq!(admits(format!("~> {short}")), admits(format!(">= {short}, < {}", major + 1)));
    }

    #[test]
    fn an_upper_bound_is_one_and_edges_find_any_match(terms in prop::collection::vec(TERM, 1..4), version in version()) {
        let constraint: Constraint = terms.join(",").parse().unwrap();
        prop_assert!(!(constraint.has_upper_bound() && constraint.admits(&Version::new(99, 0, 0))));
        let mut samples = constraint.edges().chain([Version::new(0, 0, 0)]);
        prop_assert!(!constraint.admits(&version) || samples.any(|edge| constraint.admits(&edge)));
    }

    #[test]
    fn a_request_prints_in_a_form_that_means_the_same(text in prop_oneof![VERSION, TERM], version in version()) {
        let request: Request = text.parse().unwrap();
        prop_assert_eq!(request.to_string().parse::<Request>().unwrap().admits(&version), request.admits(&version));
    }

    #[test]
    fn padding_and_comments_never_change_a_pin(text in VERSION, before in "([ \t]*(#[a-z0-9. ]*)?\n){0,3}[ \t]*", after in "[ \t]*(#[a-z0-9. ]*)?\n?", ending in "\n|\r\n") {
        let saved = |line: &str| file("pin", format!("{before}{line}{after}").replace('\n', &ending).into()).unwrap();
        let expected: Request = text.parse().unwrap();
        prop_assert_eq!(&version_file::read(&saved(&text)).unwrap().request, &expected);
        let listed = tool_versions::read(&saved(&format!("terraform {text}")), &Tool::TERRAFORM).unwrap();
        prop_assert_eq!(listed.unwrap().request, expected);
    }

    #[test]
    fn any_input_is_read_or_refused_with_its_place(bytes in prop_oneof![NOISE.prop_map(String::into_bytes), any::<Vec<u8>>()]) {
        let errors = match file("the-file", bytes) {
            Err(error) => vec![Some(error)],
            Ok(file) => vec![
                version_file::read(&file).err(),
                tool_versions::read(&file, &Tool::TERRAFORM).err(),
                ProjectFile::parse(&file, &Config::default()).err(),
                IacupLock::parse(&file).err(),
                HclFile::new(file).items(ItemFilter { paths: &["terraform"], matters: &|_| true }).err(),
            ],
        };
        for error in errors.into_iter().flatten() {
            prop_assert!(error.message().starts_with("the-file:"), "{error}");
            prop_assert!(!printable(error.message()).contains(char::is_control));
        }
    }
}
