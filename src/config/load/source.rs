//! Gathers what a config is made from: its document, its variables and the environment of its servers.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, io};

use super::managed::{self, Managed};
use super::variables::Variables;
use crate::config::dialect::{self, Context};
use crate::config::document::{Document, Format};
use crate::config::error::Problem;
use crate::config::files::dotenv::Dotenv;
use crate::config::files::file;
use crate::config::files::home::{Home, absolute, default_file, root_of};
use crate::config::keys::{MISTAKEN_SECTIONS, SECTIONS, truth};
use crate::config::model::child_environment::{Lineage, inheritable};
use crate::config::{ChildEnvironment, ConfigError, DaemonClient, Environment, SecretValues, Warning};
use crate::sys::places::usual_home;

const OSV_ENDPOINT: &str = "OSV_ENDPOINT";
const SAFE_MODE: &str = "HERMES_SAFE_MODE";

/// What the loader decided. A reload keeps it.
#[derive(Clone)]
pub(crate) struct ConfigLocation {
    pub home: Home,
    pub file: Option<PathBuf>,
    /// Where the administrator's files would be.
    pub managed_folder: Option<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub own_command: Option<PathBuf>,
    pub user_home: Option<PathBuf>,
    pub environment: Arc<Environment>,
    pub daemon_client: Option<DaemonClient>,
    pub secret_values: SecretValues,
    pub memory_files: MemoryFiles,
    /// If the home's own file has a say in a config that is not read from it.
    pub home_file: Option<HomeFileLocation>,
    pub is_wrapped: bool,
}

#[derive(Clone)]
pub(crate) struct HomeFileLocation {
    /// The administrator's rules hold with it, even for a server that is otherwise not theirs to set.
    pub managed_folder: Option<PathBuf>,
}

/// Without a home, the text of the files that matter while the process lasts, by name.
pub(crate) type MemoryFiles = Arc<Mutex<HashMap<String, String>>>;

impl ConfigLocation {
    /// A relative path starts in the working directory of whoever the config is for.
    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        absolute(&self.directory().unwrap_or_default().join(path))
    }

    /// Those with our secrets: the home, those of the other profiles, and the administrator's.
    pub(crate) fn own_folders(&self) -> Vec<PathBuf> {
        let variable = |name: &str| self.environment.get(OsStr::new(name)).map(PathBuf::from);
        let usual = self.user_home.as_deref().map(|user_home| usual_home(user_home, variable));
        let homes = self.home.folder().into_iter().flat_map(|home| [home, root_of(home, None)]);
        homes.map(PathBuf::from).chain(usual).chain(self.managed_folder.clone()).collect()
    }

    /// The folder of the file, or else the home. Unlike the working directory, it is the same whoever starts us.
    pub(crate) fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(&self.home.path)
    }

    fn directory(&self) -> Option<PathBuf> {
        self.daemon_client.as_ref().map(|daemon_client| daemon_client.directory.clone())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content<'a> {
    Text(&'a str),
    /// No servers, not even the administrator's.
    Empty,
    /// The site's file, which may be missing.
    DefaultFile,
    NamedFile,
    /// The site's file, which an editor may be halfway through writing.
    ChangedFile,
    /// The home's own file, for its say in another config. Safe mode does not lift that.
    HomeFile,
}

pub(crate) struct Source {
    pub location: ConfigLocation,
    /// `None` in safe mode, and if the default file is missing.
    pub document: Option<Document>,
    /// Where the servers stand, in a document that is another client's.
    pub servers_key: Option<String>,
    pub managed: Managed,
    pub home_file: Option<Box<HomeFile>>,
    /// Whether the servers that the administrator defines are among the entries.
    pub has_managed_servers: bool,
    pub variables: Variables,
    pub child_environment: Arc<ChildEnvironment>,
    pub is_served_by_ancestor: bool,
    pub safe_mode: bool,
}

impl Source {
    pub(crate) fn gather(
        location: ConfigLocation,
        content: Content<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, ConfigError> {
        let mut dotenv = read_dotenv(&location.home.dotenv_file(), warnings);
        let managed_folder = location.managed_folder.as_deref();
        let pinned = managed_folder.map(|it| read_dotenv(&it.join(".env"), warnings)).unwrap_or_default();
        let from_environment =
            location.environment.get(OsStr::new(SAFE_MODE)).and_then(|value| value.to_str());
        let safe_mode = pinned.get(SAFE_MODE).and_then(truth).unwrap_or_else(|| {
            from_environment.into_iter().chain(dotenv.get(SAFE_MODE)).any(|value| truth(value) == Some(true))
        });
        let safe_mode = safe_mode && content != Content::HomeFile;
        let managed = managed_folder.filter(|_| !safe_mode).map(|it| Managed::read(it, warnings));

        let mut document = if safe_mode {
            warnings.push(Problem::new(None, format!("{SAFE_MODE} is set, so there are no servers")).into());
            None
        } else {
            read_document(location.file.as_deref(), content, warnings)?
        };
        let servers_key = document.as_mut().and_then(|document| {
            let is_json = document.format == Format::Json;
            let directory = || location.directory().or_else(|| env::current_dir().ok());
            let workspace = location.workspace.clone().or_else(|| is_json.then(directory)?);
            let context = Context {
                file: location.file.as_deref(),
                user_home: location.user_home.as_deref(),
                workspace: workspace.as_deref(),
            };
            dialect::adopt(document, context, &mut dotenv, warnings)
        });

        let lineage = Lineage::new(&location.environment, location.file.as_deref());
        let osv_endpoint = pinned
            .get(OSV_ENDPOINT)
            .or(dotenv.get(OSV_ENDPOINT))
            .or_else(|| location.environment.get(OsStr::new(OSV_ENDPOINT))?.to_str());
        let child_environment = Arc::new(ChildEnvironment {
            home: location.home.folder().map(Path::to_owned),
            user_home: location.user_home.clone(),
            inherited: inheritable(&location.environment),
            lineage: lineage.for_children,
            osv_endpoint: osv_endpoint.filter(|url| !url.is_empty()).map(Into::into),
            keeps_path: false,
        });
        let variables = Variables {
            environment: Arc::clone(&location.environment),
            dotenv,
            pinned,
            user_home: location.user_home.clone(),
            workspace: location.workspace.clone(),
            own_command: location.own_command.clone(),
            directory: location.directory(),
        };
        let is_served_by_ancestor = lineage.is_served_by_ancestor;
        Ok(Self {
            home_file: Self::gather_home_file(&location, warnings)?.map(Box::new),
            location,
            document,
            servers_key,
            managed: managed.unwrap_or_default(),
            has_managed_servers: content != Content::Empty,
            variables,
            child_environment,
            is_served_by_ancestor,
            safe_mode,
        })
    }

    /// Why files are not in force that are broken, and may have this key of ours.
    pub(crate) fn faults_about(&self, key: &str) -> impl Iterator<Item = String> {
        let home_file = self.home_file.as_deref();
        let managed = home_file.map_or(&self.managed, |it| &it.source.managed).fault_about(key);
        managed
            .map(Problem::to_string)
            .into_iter()
            .chain(home_file.and_then(|it| it.fault_about(key)).map(String::from))
    }

    /// A half-saved file must not lift what is in force.
    pub(crate) fn check_successor(&self, next: &Self) -> Result<(), Problem> {
        self.managed.check_successor(&next.managed)?;
        let Some((old, new)) = self.home_file.as_ref().zip(next.home_file.as_ref()) else { return Ok(()) };
        old.source.managed.check_successor(&new.source.managed)?;
        old.check_successor(new)
    }

    /// Fails on a flaw in our own section, as loading the file by itself would.
    fn sound(self) -> Result<Self, ConfigError> {
        match self.document.as_ref().and_then(|it| it.root.field("hermes_mcp")?.value.first_flaw()) {
            Some(flaw) => {
                Err(Problem::new(self.location.file.as_deref(), format!("a key of `hermes_mcp` {flaw}"))
                    .into())
            }
            None => Ok(self),
        }
    }

    fn gather_home_file(
        of: &ConfigLocation,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<HomeFile>, ConfigError> {
        let file = of.home.folder().map(default_file).filter(|file| Some(file) != of.file.as_ref());
        let Some((file, HomeFileLocation { managed_folder })) = file.zip(of.home_file.clone()) else {
            return Ok(None);
        };
        let location = ConfigLocation { file: Some(file), managed_folder, home_file: None, ..of.clone() };
        let (source, fault) =
            match Self::gather(location.clone(), Content::HomeFile, &mut Vec::new()).and_then(Self::sound) {
                Ok(source) => (source, None),
                Err(fault) => (Self::gather(location, Content::Empty, warnings)?, Some(fault.to_string())),
            };
        Ok(Some(HomeFile { source, fault }))
    }
}

/// The home's own file, as it concerns a config that is not read from it: a wrapped server's, a project's or a command
/// line's. Its rules hold there too, and its `history` keys are the defaults.
pub(crate) struct HomeFile {
    pub source: Source,
    /// A broken file is no reason by itself for a server that is not in it to fail.
    /// As text, since a `ConfigError` would keep a `Config` from being unwind safe.
    fault: Option<String>,
}

impl HomeFile {
    pub(crate) fn path(&self) -> &Path {
        self.source.location.file.as_deref().unwrap_or(&self.source.location.home.path)
    }

    /// Why the file is not in force, if it is broken and may have this key of ours.
    pub(crate) fn fault_about(&self, key: &str) -> Option<&str> {
        self.fault.as_deref().filter(|_| file::may_have_setting(self.path(), key))
    }

    fn check_successor(&self, next: &Self) -> Result<(), Problem> {
        let is_there = |file: &Self| file.source.document.as_ref().is_some_and(|it| !it.root.is_null());
        match &next.fault {
            _ if is_there(next) || !is_there(self) => Ok(()),
            Some(fault) => Err(Problem::new(None, fault.clone())),
            None => Err(Problem::new(Some(next.path()), "the file is missing or empty")),
        }
    }
}

fn read_document(
    file: Option<&Path>,
    content: Content<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Option<Document>, ConfigError> {
    let sections = &[SECTIONS, MISTAKEN_SECTIONS].concat();
    let file = match (content, file) {
        (Content::Text(text), _) => return Ok(Some(Document::parse(None, text.as_bytes(), sections)?)),
        (Content::Empty, _) | (_, None) => return Ok(None),
        (_, Some(file)) => file,
    };
    match file::read(file) {
        Ok(bytes) => Ok(Some(Document::parse(Some(file), &bytes, sections)?)),
        Err(error) if managed::is_absent(&error) && content == Content::HomeFile => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::NotFound && content == Content::DefaultFile => {
            warnings
                .push(Problem::new(Some(file), "there is no such file, so no servers are configured").into());
            Ok(None)
        }
        Err(error) => Err(ConfigError::Unreadable { file: file.into(), cause: Arc::new(error) }),
    }
}

fn read_dotenv(path: &Path, warnings: &mut Vec<Warning>) -> Dotenv {
    let (dotenv, problems) = match Dotenv::read(path) {
        Ok(read) => read,
        Err(error) if managed::is_absent(&error) => Default::default(),
        Err(error) => (Dotenv::default(), vec![Problem::new(Some(path), format!("cannot be read: {error}"))]),
    };
    warnings.extend(problems.into_iter().map(Warning::from));
    dotenv
}
