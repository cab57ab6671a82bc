//! `.netrc`, as curl reads it.

/// Each `machine`'s host, login and password, in order. The `default` entry is left out: a repository can name any
/// host as a registry.
pub fn machines(text: &str) -> Vec<[String; 3]> {
    let mut entries: Vec<[String; 3]> = Vec::new();
    let mut words = words(text).into_iter();
    while let Some(word) = words.next() {
        match (word.as_str(), entries.last_mut()) {
            ("machine", _) => entries.push([
                words.next().unwrap_or_default().to_ascii_lowercase(),
                String::new(),
                String::new(),
            ]),
            ("default", _) => entries.push(Default::default()),
            ("login", Some(entry)) => entry[1] = words.next().unwrap_or_default(),
            ("password", Some(entry)) => entry[2] = words.next().unwrap_or_default(),
            ("account", _) => drop(words.next()),
            _ => {}
        }
    }
    entries.retain(|[host, ..]| !host.is_empty());
    entries
}

/// Double quotes hold spaces, and comments and macro definitions are dropped.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut in_macro) = (Vec::<String>::new(), false);
    for line in text.lines().map(str::trim) {
        in_macro = !line.is_empty() && (in_macro || line.starts_with("macdef "));
        let mut chars = line.chars().filter(|_| !in_macro).peekable();
        while let Some(first) = chars.find(|c| !c.is_whitespace()) {
            if first == '#' && words.last().is_none_or(|word| word != "password") {
                break;
            }
            let quoted = first == '"';
            let mut word = if quoted {
                String::new()
            } else {
                first.to_string()
            };
            while let Some(c) = chars
                .next()
                .filter(|&c| if quoted { c != '"' } else { !c.is_whitespace() })
            {
                word.extend(if quoted && c == '\\' {
                    chars.next()
                } else {
                    Some(c)
                });
            }
            words.push(word);
        }
    }
    words
}
