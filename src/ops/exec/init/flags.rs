//! The flags of `init` and `get` that affect providers and modules, from the command line and from TF_CLI_ARGS.

use iacup_shims::base::Environment;
use iacup_shims::launch::Invocation;

#[derive(Debug, Default)]
pub struct Flags {
    pub help: bool,
    pub upgrade: bool,
    /// `get -update`.
    pub updates_modules: bool,
    pub readonly: bool,
    pub gets_modules: bool,
    /// The source given with `-from-module`.
    pub copied_module: Option<String>,
    /// `-var` or `-var-file`, which a module's `source` or `version` may use.
    pub sets_variables: bool,
    pub moves_tests: bool,
    /// `-plugin-dir`, or the old `-get-plugins=false`.
    pub brings_own_providers: bool,
}

impl Flags {
    pub fn read(invocation: &Invocation, env: &Environment) -> Self {
        // Text that cannot be split is Terraform's to report.
        let own = if invocation.is_engine_command(&["get"]) {
            "TF_CLI_ARGS_get"
        } else {
            "TF_CLI_ARGS_init"
        };
        let inherited = [own, "TF_CLI_ARGS"]
            .into_iter()
            .filter_map(|name| env.get(name));
        let inherited =
            inherited.flat_map(|text| shlex::split(&text.to_string_lossy()).unwrap_or_default());
        let words: Vec<String> = inherited
            .chain(
                invocation
                    .arguments
                    .iter()
                    .map(|word| word.to_string_lossy().into_owned()),
            )
            .collect();

        let mut flags = Self {
            gets_modules: true,
            ..Self::default()
        };
        for (index, word) in words
            .iter()
            .enumerate()
            .filter(|(_, word)| word.starts_with('-'))
        {
            let flag = word.trim_start_matches('-');
            let (name, value) = flag
                .split_once('=')
                .map_or((flag, None), |(name, value)| (name, Some(value)));
            let is_on = value.is_none_or(|value| {
                matches!(value.to_ascii_lowercase().as_str(), "1" | "t" | "true")
            });
            let text = value.or(words.get(index + 1).map(String::as_str));
            match name {
                "h" | "help" | "v" | "version" => flags.help = true,
                "upgrade" => flags.upgrade = is_on,
                "update" => flags.updates_modules = is_on,
                "get" => flags.gets_modules = is_on,
                "from-module" => flags.copied_module = Some(text.unwrap_or_default().to_owned()),
                "var" | "var-file" => flags.sets_variables = true,
                "test-directory" => flags.moves_tests = true,
                "lockfile" => flags.readonly = text == Some("readonly"),
                "plugin-dir" => flags.brings_own_providers = true,
                "get-plugins" => flags.brings_own_providers |= !is_on,
                _ => {}
            }
        }
        flags
    }
}
