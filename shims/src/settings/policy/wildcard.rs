//! Matching an address against a pattern that holds `*`.

/// The places in the pattern and in the address from which matching goes on after a `*`.
struct AfterStar {
    in_pattern: usize,
    in_address: usize,
}

/// Whether `address` matches `pattern`, whatever the case of either. `*` stands for any characters
/// but `/`. At the end of the pattern, `/*` stands for all that is below.
pub(super) fn is_match(pattern: &str, address: &str) -> bool {
    let pattern = pattern.as_bytes();
    let address = address.as_bytes();
    let mut in_pattern = 0;
    let mut in_address = 0;
    let mut last_star = None;

    while let Some(actual) = address.get(in_address) {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                if in_pattern == pattern.len() && pattern.ends_with(b"/*") {
                    return true;
                }
                // A star stands for nothing at first.
                last_star = Some(AfterStar {
                    in_pattern,
                    in_address,
                });
            }
            Some(expected) if expected.eq_ignore_ascii_case(actual) => {
                in_pattern += 1;
                in_address += 1;
            }
            _ => {
                // After a mismatch, the last star takes one more character, if it may.
                let Some(star) = &mut last_star else {
                    return false;
                };
                if address[star.in_address] == b'/' {
                    return false;
                }
                star.in_address += 1;
                in_pattern = star.in_pattern;
                in_address = star.in_address;
            }
        }
    }

    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}
