//! Makes a history from its seed alone, so that it is the same whatever iacup does.

use rand::prelude::{Rng, SeedableRng, SliceRandom, StdRng};

use super::project::{Calls, Project, Request, Source, Spelling, UNIT_SOURCE};
use super::steps::{Action, History, Invocation, OtherLock, Step, Tampering, Trouble};
use super::tools::{Hooks, Tool, Tools};
use super::upstream::Package;
use crate::e2e::providers::ENGINES;
use crate::e2e::{KUSTOMIZE, OLD_TERRAGRUNT, TERRAGRUNT};

const KUBECTL: &str = "1.34.3";
/// With the last round and the last change, a history has about nine steps.
const STEPS_BEFORE_THE_LAST_ROUND: usize = 6;
const CALL_NAMES: [&str; 2] = ["alpha", "beta"];
const USER_FILES: [&str; 7] = [
    "mine.tf",
    "mine.auto.tfvars",
    "errored.tfstate",
    "saved/terraform.tfstate",
    "id.pem",
    "notes/deep/to do.txt",
    ".envrc",
];

pub fn history(seed: u64) -> History {
    let mut generator = Generator::new(seed);
    generator.add_first_sources();
    let project = generator.project.clone();

    generator.add_opening();
    while generator.steps.len() < STEPS_BEFORE_THE_LAST_ROUND {
        generator.add_change();
        if generator.chance(50) {
            generator.add_change();
        }
        generator.add_command();
    }
    // The healthy run that ends every history meets this.
    generator.add_change();

    History {
        seed,
        project,
        steps: generator.steps,
    }
}

/// Terragrunt costs about three times what an engine does, and so has the smaller share.
fn choose_tools(random: &mut StdRng) -> Tools {
    let (name, version) = *ENGINES.choose(random).unwrap();
    let engine = Tool::new(name, version);
    match random.gen_range(0..100) {
        0..55 => Tools::Roots { engine },
        55..88 => {
            let version = *[TERRAGRUNT, OLD_TERRAGRUNT].choose(random).unwrap();
            let hooks = [
                Hooks::None,
                Hooks::OnCommands,
                Hooks::OnFetch,
                Hooks::CopyingBackend,
            ];
            Tools::Units {
                terragrunt: Tool::new("terragrunt", version),
                engine,
                hooks: *hooks.choose(random).unwrap(),
            }
        }
        88..94 => Tools::Kustomizations {
            builder: Tool::new("kustomize", KUSTOMIZE),
        },
        _ => Tools::Kustomizations {
            builder: Tool::new("kubectl", KUBECTL),
        },
    }
}

struct Generator {
    random: StdRng,
    /// The repository after the steps so far.
    project: Project,
    other_branch: Option<Project>,
    /// Whether this branch was started without a lock, and whether the other was.
    lacks_lock: [bool; 2],
    steps: Vec<Step>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let project = Project {
            tools: choose_tools(&mut random),
            calls: [Calls::new(), Calls::new()],
        };
        Self {
            random,
            project,
            other_branch: None,
            lacks_lock: [false; 2],
            steps: Vec::new(),
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.gen_ratio(percent, 100)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.random).unwrap()
    }

    fn main_call(&self) -> &'static str {
        if self.project.tools.has_units() {
            UNIT_SOURCE
        } else {
            CALL_NAMES[0]
        }
    }

    /// They are literal, so that the first `lock` can read them all.
    fn add_first_sources(&mut self) {
        let call = self.main_call();
        for folder in 0..self.project.calls.len() {
            let mut source = self.any_source(call);
            source.spelling = Spelling::Literal;
            self.project.calls[folder].insert(call, source);
        }
    }

    fn add_opening(&mut self) {
        self.steps.push(Step::Lock {
            upgrades: false,
            has_variables: true,
            is_server_down: false,
        });
        match self.random.gen_range(0..100) {
            0..35 => self.change_upstream(),
            35..50 => self.change_branch(),
            _ => {}
        }

        let invocations = match self.project.tools {
            Tools::Roots { .. } => vec![self.invocation(Action::Init), self.code_run()],
            _ => vec![self.code_run()],
        };
        self.steps.push(Step::Run(invocations));
    }

    fn any_source(&mut self, call: &str) -> Source {
        Source {
            package: self.pick(&[Package::Net, Package::Net, Package::Net, Package::App]),
            request: self.any_request(call),
            spelling: self.any_spelling(call),
            in_subfolder: self.chance(25),
        }
    }

    fn any_request(&mut self, call: &str) -> Request {
        if self.project.tools.has_kustomizations() || self.chance(55) {
            Request::Ref(self.pick(&["v1", "v1", "v2", "main"]))
        } else if call == UNIT_SOURCE {
            Request::Version(self.pick(&["1.0.0", "1.1.0"]))
        } else {
            Request::Version(self.pick(&["1.0.0", "1.1.0", "~> 1.0", "~> 1.0", ">= 1.0"]))
        }
    }

    fn any_spelling(&mut self, call: &str) -> Spelling {
        if call == UNIT_SOURCE {
            return self.pick(&[Spelling::Literal, Spelling::GetEnv, Spelling::RunCmd]);
        }
        let tools = self.project.tools;
        match tools {
            Tools::Roots { engine } if engine.evaluates_sources() && self.chance(15) => {
                Spelling::Local
            }
            _ => Spelling::Literal,
        }
    }

    fn source_in_use(&mut self) -> Source {
        let sources: Vec<Source> = self.project.calls[0].values().copied().collect();
        self.pick(&sources)
    }

    fn add_change(&mut self) {
        let has_module_folders = !self.project.tools.has_kustomizations();
        match self.random.gen_range(0..100) {
            0..25 => self.edit_source(0),
            25..37 => self.add_or_remove_call(),
            37..52 => self.change_branch(),
            52..56 => self.steps.push(Step::FreshClone),
            56..71 if has_module_folders => self.write_file(),
            71..78 if has_module_folders => self.edit_served_file(),
            _ => self.change_upstream(),
        }
    }

    /// Most edits change only the ref or the constraint.
    fn edit_source(&mut self, folder: usize) {
        let names: Vec<&str> = self.project.calls[folder].keys().copied().collect();
        let call = self.pick(&names);
        let before = self.project.calls[folder][call];
        let mut source = self.any_source(call);
        if self.chance(75) {
            source.package = before.package;
            source.in_subfolder = before.in_subfolder;
        }
        if matches!(before.request, Request::Version(_)) && call != UNIT_SOURCE && self.chance(60) {
            source.request = Request::Version(self.pick(&["1.0.0", "~> 1.0", ">= 1.0"]));
        }
        self.set_source(folder, call, source);
    }

    fn set_source(&mut self, folder: usize, call: &'static str, source: Source) {
        self.project.calls[folder].insert(call, source);
        self.steps.push(Step::SetSource {
            folder,
            call,
            source,
        });
    }

    fn add_or_remove_call(&mut self) {
        let calls = &self.project.calls[0];
        if calls.len() == 1 {
            let is_free = |name: &&str| !calls.contains_key(name);
            let call = CALL_NAMES.into_iter().find(is_free).unwrap();
            let source = self.any_source(call);
            return self.set_source(0, call, source);
        }

        let names = calls.keys().copied();
        let removable: Vec<&str> = names.filter(|name| *name != UNIT_SOURCE).collect();
        let call = self.pick(&removable);
        self.project.calls[0].remove(call);
        self.steps.push(Step::RemoveCall { folder: 0, call });
    }

    fn change_upstream(&mut self) {
        let mut source = self.source_in_use();
        if self.chance(35) {
            source = source.nested().unwrap_or(source);
        }

        let package = source.package;
        let name = match source.request {
            Request::Ref(name) => name.to_owned(),
            Request::Version(exact @ ("1.0.0" | "1.1.0")) => format!("v{exact}"),
            Request::Version(_) if self.chance(25) => "v1.1.0".to_owned(),
            Request::Version(_) => {
                let version = format!("{}.{}.0", self.pick(&[1, 2]), self.steps.len() + 1);
                return self.steps.push(Step::PublishVersion { package, version });
            }
        };
        self.steps.push(Step::MoveRef { package, name });
    }

    fn change_branch(&mut self) {
        if let Some(other_branch) = &mut self.other_branch {
            std::mem::swap(&mut self.project, other_branch);
            self.lacks_lock.reverse();
            return self.steps.push(Step::SwitchBranch);
        }

        // Without this, both branches would mostly get the same content.
        if self.chance(70) {
            self.change_upstream();
        }
        let lock = self.pick(&[OtherLock::None, OtherLock::Upgraded]);
        self.other_branch = Some(self.project.clone());
        self.lacks_lock = [lock == OtherLock::None, false];
        self.steps.push(Step::StartBranch(lock));
    }

    fn write_file(&mut self) {
        let step = Step::WriteFile {
            name: self.pick(&USER_FILES),
            choice: self.random.gen_range(0..60),
        };
        self.steps.push(step);
    }

    /// In a unit's folder an override file may as well be a hook's, so there the edit is in place.
    fn edit_served_file(&mut self) {
        let mut tampering = Tampering::InPlace;
        if !self.project.tools.has_units() && self.chance(35) {
            tampering = Tampering::OverrideFile;
        }
        let choice = self.random.gen_range(0..60);
        self.steps.push(Step::EditServedFile { tampering, choice });
    }

    fn add_command(&mut self) {
        match self.random.gen_range(0..100) {
            0..20 => self.lock(),
            20..33 => self.run_in_trouble(),
            33..42 if self.can_kill() => self.kill(),
            42..51 => self.run_at_once(),
            _ => self.run(),
        }
    }

    fn invocation(&mut self, action: Action) -> Invocation {
        Invocation {
            folder: 0,
            action,
            in_locked_mode: self.chance(15),
            names_config: self.project.tools.has_units() && self.chance(15),
        }
    }

    fn code_run(&mut self) -> Invocation {
        if self.project.tools.has_kustomizations() {
            return self.invocation(Action::Build);
        }
        let action = self.pick(&[Action::Plan, Action::Apply, Action::Apply, Action::Apply]);
        self.invocation(action)
    }

    fn any_init(&mut self) -> Invocation {
        let action = self.pick(&[
            Action::Init,
            Action::Init,
            Action::InitUpgrade,
            Action::InitReadOnly,
            Action::Get,
        ]);
        self.invocation(action)
    }

    /// A run that fetches whatever the folder lacks.
    fn fetching_run(&mut self) -> Invocation {
        match self.project.tools {
            Tools::Roots { .. } => self.any_init(),
            _ => self.code_run(),
        }
    }

    fn run(&mut self) {
        let begins_with_init = match self.project.tools {
            Tools::Roots { .. } => self.chance(70),
            Tools::Units { .. } => self.chance(35),
            Tools::Kustomizations { .. } => false,
        };
        let mut invocations = Vec::new();
        if begins_with_init {
            invocations.push(self.any_init());
        }
        if !begins_with_init || self.chance(65) {
            invocations.push(self.code_run());
        }
        self.steps.push(Step::Run(invocations));
    }

    fn lock(&mut self) {
        let step = Step::Lock {
            upgrades: self.chance(50),
            has_variables: !self.project.tools.has_units() || self.chance(50),
            is_server_down: self.chance(10),
        };
        self.steps.push(step);
        if self.chance(50) {
            self.run();
        }
    }

    fn run_in_trouble(&mut self) {
        let step = match self.pick(&[
            Trouble::ServerDown,
            Trouble::BadSource,
            Trouble::FailingCode,
        ]) {
            Trouble::FailingCode if !self.project.tools.has_kustomizations() => {
                if !self.project.tools.has_units() {
                    self.steps
                        .push(Step::Run(vec![Invocation::plain(0, Action::Init)]));
                }

                Step::RunInTrouble(self.invocation(Action::Apply), Trouble::FailingCode)
            }
            Trouble::BadSource => Step::RunInTrouble(self.fetching_run(), Trouble::BadSource),
            _ => Step::RunInTrouble(self.fetching_run(), Trouble::ServerDown),
        };
        self.steps.push(step);
    }

    /// The tools have faults of their own that a kill would bring out: without a lock, half a Git
    /// checkout is left, and Terragrunt never makes up for a hook that was to copy the backend.
    fn can_kill(&self) -> bool {
        !self.lacks_lock[0] && self.project.tools.hooks() != Hooks::CopyingBackend
    }

    fn kill(&mut self) {
        let mut invocation = self.fetching_run();
        invocation.in_locked_mode = false;
        let percent = self.random.gen_range(2..70);
        self.steps.push(Step::Kill(invocation, percent));
    }

    /// The tools do not support two runs in one folder, so each has its own.
    fn run_at_once(&mut self) {
        let first = self.fetching_run();
        if self.chance(35) {
            return self.steps.push(Step::RunBesideLock(first));
        }

        self.edit_source(1);
        let mut second = self.fetching_run();
        second.folder = 1;
        self.steps.push(Step::RunAtOnce([first, second]));
    }
}
