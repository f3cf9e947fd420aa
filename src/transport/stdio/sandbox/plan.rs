//! All that is decided before a confined server starts.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::environment::{keep_pythons, move_into};
use super::fetch::Fetch;
use super::folder::Folder;
use super::grants::{Baseline, existing, is_within};
use super::launcher::Launcher;
use super::needs::{Needs, scripts};
use crate::api::failure::Failure;
use crate::config::model::child_environment::is_inherited;
use crate::config::{ChildEnvironment, Environment, Network, Sandbox, StdioLaunch};
use crate::sys::sandbox::Files;
use crate::transport::stdio::command;
use crate::transport::stdio::malware::command_line::CommandLine;

pub(super) struct Plan {
    pub folder: Folder,
    /// With the file that marks it as done.
    pub fetch: Option<(Step, PathBuf)>,
    pub server: Step,
}

/// A process to confine.
pub(super) struct Step {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub environment: Environment,
    pub directory: PathBuf,
    pub files: Files,
    pub network: Network,
}

impl Plan {
    /// Reads and writes the disk.
    pub(super) fn new(
        name: &str,
        launch: &StdioLaunch,
        sandbox: &Sandbox,
        child_environment: &ChildEnvironment,
    ) -> Result<Self, Failure> {
        let unconfined = command::build(launch, child_environment)?;
        let program = PathBuf::from(unconfined.get_program());
        let variables = unconfined.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        let mut environment: Environment = variables.collect();
        let directory =
            existing([unconfined.get_current_dir().unwrap_or(Path::new("."))]).next().unwrap_or("/".into());

        let words: Vec<_> = [&launch.command].into_iter().chain(&launch.args).map(String::as_str).collect();
        let scripts = scripts(&words, &directory);
        let line = CommandLine::read(&launch.command, &launch.args, environment.clone());
        let folder =
            Folder::open(child_environment.home.as_deref(), name, &subject(launch, line.as_ref(), &scripts));
        let folder = folder.map_err(unwritable)?;

        let user_home = child_environment.user_home.as_deref();
        let baseline = Baseline::new(sandbox, user_home, &folder);
        // Settings that the server may have written must not choose a registry for it.
        let project = if baseline.is_writable(&directory) { Path::new("/") } else { &directory };
        let launcher = line.map(|line| Launcher::read(line, project));
        let pythons = keep_pythons(&mut environment, user_home);
        let mut needs = Needs::of(&program, &environment, &directory, &baseline);
        pythons.iter().for_each(|folder| needs.program(&folder.join("python3")));
        scripts.iter().for_each(|script| needs.script(script));
        let local =
            launcher.iter().flat_map(|it| &it.line.specifiers).filter(|it| it.starts_with(['.', '/']));
        for package in
            existing(local.map(|path| directory.join(path)).filter(|path| !baseline.is_redirected(path)))
        {
            if package.is_dir() { needs.project(&package) } else { needs.read.push(package) }
        }

        needs.read.extend(launcher.iter().flat_map(|it| it.local_sources.clone()));

        let step = |environment: &Environment, with_credentials| {
            let (mut environment, mut read) = (environment.clone(), needs.read.clone());
            if let Some(launcher) = &launcher {
                read.extend(
                    launcher.hand_over(&folder, &mut environment, with_credentials).map_err(unwritable)?,
                );
            }
            Ok::<_, Failure>(Step {
                program: program.clone(),
                args: launch.args.clone(),
                environment,
                directory: directory.clone(),
                files: baseline.files(&read, &needs.list),
                network: sandbox.network.clone(),
            })
        };

        let is_chosen = |name: &OsStr| name.to_str().is_some_and(|name| launch.env.contains_key(name));
        move_into(&folder, &mut environment, |name, place| is_chosen(name) && baseline.is_writable(place));
        let mut server = step(&environment, false)?;
        baseline.add_grants(sandbox, &mut server.files)?;
        if !sandbox.has_cwd && !server.has_use_for_directory() {
            // Many programs look for a `.env` or a `package.json` where they start, and fail if it is closed.
            server.directory = folder.home();
        }

        let mut fetch = None;
        if let Some(launcher) = &launcher {
            let is_separate = sandbox.network != Network::All || launcher.has_credentials();
            match Fetch::of(&launcher.line, &launch.args).filter(|_| is_separate) {
                Some(how) => {
                    let cache = server.settle_cache(&folder, how.cache);
                    server.environment.insert(how.offline.0.into(), how.offline.1.into());
                    // The server can change what a later step runs. Without any network, it must never get to one.
                    if let Some(mark) = how.missing_mark(&folder, sandbox.network != Network::None) {
                        environment
                            .retain(|name, _| name.to_str().is_some_and(|it| is_for_fetching(it, launcher)));
                        move_into(&folder, &mut environment, |_, _| false);
                        environment.insert(how.cache.0.into(), cache.clone().into());
                        let (directory, network) =
                            (server.directory.clone(), with_registries(&sandbox.network, launcher));
                        let mut step =
                            Step { args: how.args, directory, network, ..step(&environment, true)? };
                        step.files
                            .write
                            .extend(existing([cache]).filter(|it| is_within(it, &server.files.write)));
                        fetch = Some((step, mark));
                    }
                }
                None if sandbox.network == Network::None => {}
                None => server.network = with_registries(&sandbox.network, launcher),
            }
        }
        Ok(Self { folder, fetch, server })
    }
}

impl Step {
    /// Whether it may read there, or an argument is a path that starts there.
    fn has_use_for_directory(&self) -> bool {
        let Files { list, read, write, .. } = &self.files;
        let mut values = self.args.iter().filter_map(|word| word.rsplit('=').next());
        [list, read, write].iter().any(|opened| is_within(&self.directory, opened))
            || values
                .any(|it| !it.is_empty() && Path::new(it).is_relative() && self.directory.join(it).exists())
    }

    /// The launcher's cache, which both steps must agree on: the entry's own, or else the private one.
    fn settle_cache(&mut self, folder: &Folder, (variable, usual): (&str, &str)) -> PathBuf {
        let own = self.environment.iter().find(|(name, _)| name.eq_ignore_ascii_case(variable));
        let cache = own.map_or_else(|| folder.home().join(usual), |(_, cache)| cache.into());
        self.environment.insert(variable.into(), cache.clone().into());
        cache
    }
}

/// What is run, without its version and its options, so that a change to those keeps the server's files.
fn subject(launch: &StdioLaunch, line: Option<&CommandLine>, scripts: &[PathBuf]) -> String {
    let package = line.and_then(|line| {
        line.packages().into_iter().next().map(|it| it.name).or(line.specifiers.first().cloned())
    });
    let script = || existing(scripts.last()).next().map(|script| script.to_string_lossy().into_owned());
    package.or_else(script).unwrap_or_else(|| {
        // In `python -m name` and `sh -c line`, the command alone says nothing.
        let code = launch.args.windows(2).find(|pair| ["-m", "-c", "-e"].contains(&&*pair[0]));
        [&launch.command].into_iter().chain(code.into_iter().flatten()).cloned().collect::<Vec<_>>().join(" ")
    })
}

/// The server's own secrets are of no use to its launcher.
fn is_for_fetching(variable: &str, launcher: &Launcher) -> bool {
    is_inherited(variable) || launcher.uses(variable) || variable.starts_with("PYENV_")
}

fn with_registries(network: &Network, launcher: &Launcher) -> Network {
    match network {
        Network::All => Network::All,
        Network::None => Network::Listed(launcher.registries.clone()),
        Network::Listed(hosts) => Network::Listed([&hosts[..], &launcher.registries].concat()),
    }
}

fn unwritable(error: io::Error) -> Failure {
    Failure::permanent(format!("the folder of its sandbox cannot be written: {error}"))
        .with_hint("make `sandboxes` in the Hermes home writable")
}
