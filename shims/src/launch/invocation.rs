//! The parts that iacup reads of a tool's command line.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::base::{Environment, Error, Result, real_path};
use crate::model::{Request, Tool};
use crate::project::data_dir;
use crate::settings::Settings;

#[derive(Debug, Clone)]
pub struct Invocation {
    pub tool: Tool,
    /// From a leading `+VERSION`.
    pub request: Option<Request>,
    /// What the tool receives.
    pub arguments: Vec<OsString>,
    /// Where the tool will work, after `-chdir=` or `--working-dir`.
    pub dir: PathBuf,
    /// False if it names a directory that does not exist, which the tool itself reports.
    pub has_its_directory: bool,
}

impl Invocation {
    pub fn parse(settings: &Settings, tool: Tool, mut arguments: Vec<OsString>) -> Result<Self> {
        let stated = arguments
            .first()
            .and_then(|first| first.to_str()?.strip_prefix('+'));
        let request = stated
            .map(|text| {
                text.parse()
                    .map_err(|error: Error| error.at(format!("+{text}")))
            })
            .transpose()?;
        if request.is_some() {
            arguments.remove(0);
        }
        Ok(Self::new(settings, tool, request, arguments))
    }

    pub fn new(
        settings: &Settings,
        tool: Tool,
        request: Option<Request>,
        arguments: Vec<OsString>,
    ) -> Self {
        let mut invocation = Self {
            tool,
            request,
            arguments,
            dir: settings.cwd.clone(),
            has_its_directory: true,
        };
        let moved_to = if invocation.tool.is_engine() {
            invocation
                .global_options()
                .iter()
                .rev()
                .find_map(|option| value_after(option, "-chdir="))
        } else if invocation.tool == Tool::TERRAGRUNT {
            let variable = || {
                settings
                    .env
                    .get("TG_WORKING_DIR")
                    .or(settings.env.get("TERRAGRUNT_WORKING_DIR"))
            };
            invocation
                .option(&["working-dir", "terragrunt-working-dir"])
                .or_else(variable)
        } else if invocation.tool == Tool::TFLINT && settings.config.is_companion(&invocation.tool)
        {
            invocation.option(&["chdir"])
        } else {
            None
        };
        match moved_to.map(|dir| real_path(&settings.cwd.join(dir))) {
            Some(Some(dir)) => invocation.dir = dir,
            Some(None) => invocation.has_its_directory = false,
            None => {}
        }
        invocation
    }

    pub fn data_dir(&self, env: &Environment) -> PathBuf {
        data_dir(&self.dir, env)
    }

    /// Terraform's options before its subcommand.
    pub fn global_options(&self) -> &[OsString] {
        let count = self
            .arguments
            .iter()
            .take_while(|argument| argument.as_encoded_bytes().starts_with(b"-"))
            .count();
        &self.arguments[..count]
    }

    /// Whether Terraform's or OpenTofu's subcommand is these words.
    pub fn is_engine_command(&self, words: &[&str]) -> bool {
        let given = &self.arguments[self.global_options().len()..];
        self.tool.is_engine()
            && given
                .get(..words.len())
                .is_some_and(|given| given.iter().eq(words))
    }

    /// Not `tofu -version`, which is how terragrunt finds out whether to prefer OpenTofu.
    pub fn asks_for_version(&self) -> bool {
        let is_flag = |word: &OsString| {
            word == "--version" || word == "-v" || (word == "-version" && self.tool != Tool::TOFU)
        };
        let command = self.arguments.get(self.global_options().len());
        command.map_or_else(
            || self.arguments.iter().any(is_flag),
            |command| command == "version",
        )
    }

    pub fn only_reads_code(&self) -> bool {
        let commands: [&[&str]; 5] = [
            &["fmt"],
            &["validate"],
            &["version"],
            &["metadata"],
            &["providers", "schema"],
        ];
        commands.iter().any(|words| self.is_engine_command(words))
    }

    /// Whether it is a call of tflint that reads its configuration. `--version` does, to list the rulesets.
    pub fn may_load_rulesets(&self) -> bool {
        self.tool == Tool::TFLINT && !self.has_flag(&["-h", "--help"])
    }

    pub fn has_flag(&self, spellings: &[&str]) -> bool {
        let mut flags = self
            .arguments
            .iter()
            .take_while(|argument| *argument != "--");
        flags.any(|flag| spellings.iter().any(|spelling| flag == spelling))
    }

    pub fn may_run_providers(&self) -> bool {
        let others = [
            "version", "fmt", "get", "login", "logout", "metadata", "modules",
        ];
        let command = self.arguments.get(self.global_options().len());
        self.tool.is_engine()
            && command.is_some_and(|command| others.iter().all(|other| command != other))
    }

    pub fn reads_modules(&self) -> bool {
        let commands = [
            "plan", "apply", "destroy", "refresh", "import", "validate", "test", "console",
            "query", "graph",
        ];
        commands
            .iter()
            .any(|command| self.is_engine_command(&[command]))
    }

    /// Whether it is a terragrunt command that may download a unit's `source`.
    pub fn may_download_units(&self) -> bool {
        const OTHERS: &str = "version --version -version -v help --help -help -h hcl hclfmt hclvalidate find list dag \
            graph-dependencies catalog scaffold";
        let is_other = |first: &OsString| OTHERS.split(' ').any(|other| first == other);
        self.tool == Tool::TERRAGRUNT && !self.arguments.first().is_none_or(is_other)
    }

    /// The local folder that `kustomize build` or `kustomize localize` works on.
    pub fn kustomization(&self, settings: &Settings) -> Option<PathBuf> {
        const FLAGS_WITH_VALUE: &str = "-o --output -e --env --mount --network-name --helm-command --helm-api-versions \
            --helm-kube-version --load-restrictor --load_restrictor --reorder --scope";
        let takes_value = |word: &OsString| FLAGS_WITH_VALUE.split(' ').any(|flag| word == flag);
        let words = self.arguments.iter().enumerate().filter(|(index, word)| {
            !word.as_encoded_bytes().starts_with(b"-")
                && (*index == 0 || !takes_value(&self.arguments[index - 1]))
        });
        let mut words = words
            .map(|(_, word)| word)
            .filter(|_| self.tool == Tool::KUSTOMIZE);
        words
            .next()
            .filter(|command| *command == "build" || *command == "localize")?;
        words
            .next()
            .map_or(Some(settings.cwd.clone()), |dir| {
                real_path(&settings.cwd.join(dir))
            })
            .filter(|dir| dir.is_dir())
    }

    /// The value of an option in any of Go's spellings: one dash or two, then `=` or a space.
    pub fn option(&self, names: &[&str]) -> Option<&OsStr> {
        let flags: Vec<String> = names
            .iter()
            .flat_map(|name| [format!("--{name}"), format!("-{name}")])
            .collect();
        self.arguments
            .iter()
            .enumerate()
            .take_while(|(_, argument)| *argument != "--")
            .find_map(|(index, argument)| {
                flags
                    .iter()
                    .find_map(|flag| match argument == flag.as_str() {
                        true => self.arguments.get(index + 1).map(OsString::as_os_str),
                        false => value_after(argument, &format!("{flag}=")),
                    })
            })
    }
}

fn value_after<'a>(argument: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    #[cfg(unix)]
    return argument
        .as_encoded_bytes()
        .strip_prefix(prefix.as_bytes())
        .map(std::os::unix::ffi::OsStrExt::from_bytes);
    #[cfg(not(unix))]
    argument.to_str()?.strip_prefix(prefix).map(OsStr::new)
}
