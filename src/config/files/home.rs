//! Finds the Hermes home and names its profile.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

use super::file;
use crate::config::{ConfigError, Environment};
use crate::sys::places::usual_home;

/// Where the servers stand once Hermes Agent's own `config.yaml` lists the gateway in their place.
pub const OWN_FILE: &str = "mcp-servers.yaml";

/// The file to read in `home` when none is named.
pub fn default_file(home: &Path) -> PathBuf {
    Some(home.join(OWN_FILE)).filter(|own| own.exists()).unwrap_or_else(|| home.join("config.yaml"))
}

const DEFAULT_PROFILE: &str = "default";
const CUSTOM_PROFILE: &str = "custom";

#[derive(Clone)]
pub(crate) struct Home {
    /// Absolute, or empty if there is to be none.
    pub path: PathBuf,
    pub profile: String,
}

impl Home {
    pub(crate) fn find(
        given: Option<&Path>,
        profile: Option<&str>,
        environment: &Environment,
        user_home: Option<&Path>,
        directory: &Path,
    ) -> Result<Self, ConfigError> {
        let absolute = |path: &Path| absolute(&directory.join(path));
        let variable = |name: &str| environment.get(OsStr::new(name)).filter(|value| !value.is_empty());
        let standard = user_home
            .map(|user_home| absolute(&usual_home(user_home, |name| variable(name).map(PathBuf::from))));
        let configured = variable("HERMES_HOME")
            .map(|path| path.to_str().map_or(Path::new(path), |path| Path::new(path.trim())))
            .filter(|path| !path.as_os_str().is_empty())
            .map(|path| absolute(&expand_tilde(path, user_home)));
        let ambient = configured.or_else(|| standard.clone());
        let path = given.map(absolute).or_else(|| ambient.clone()).ok_or(ConfigError::NoHome)?;
        let root = root_of(&path, standard.as_deref());

        if let Some(name) = profile {
            return Self::of_profile(root, name);
        }
        let profile = match as_profile(&path) {
            Some((_, name)) => name.to_string_lossy().into_owned(),
            None if given.is_none()
                && let Some(name) = active_profile(root) =>
            {
                return Self::of_profile(root, &name);
            }
            None if ambient.is_some_and(|ambient| root_of(&ambient, standard.as_deref()) == path) => {
                DEFAULT_PROFILE.into()
            }
            None => CUSTOM_PROFILE.into(),
        };
        Ok(Self { path, profile })
    }

    pub(crate) fn none() -> Self {
        Self { path: PathBuf::new(), profile: CUSTOM_PROFILE.into() }
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        Some(&*self.path).filter(|path| !path.as_os_str().is_empty())
    }

    /// No file has the empty path.
    pub(crate) fn dotenv_file(&self) -> PathBuf {
        self.folder().map(|folder| folder.join(".env")).unwrap_or_default()
    }

    fn of_profile(root: &Path, name: &str) -> Result<Self, ConfigError> {
        if name == DEFAULT_PROFILE {
            return Ok(Self { path: root.into(), profile: name.into() });
        }
        let is_valid = name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '_' | '-'));
        if !is_valid {
            return Err(ConfigError::InvalidProfile { name: name.into() });
        }
        let directory = root.join("profiles").join(name);
        if !directory.is_dir() {
            return Err(ConfigError::MissingProfile { name: name.into(), directory });
        }
        Ok(Self { path: directory, profile: name.into() })
    }
}

/// The home of the profile `default`, under which the other profiles live.
pub(crate) fn root_of<'a>(home: &'a Path, standard: Option<&'a Path>) -> &'a Path {
    let standard = standard.filter(|standard| home.starts_with(standard));
    standard.or_else(|| as_profile(home).map(|(root, _)| root)).unwrap_or(home)
}

/// Splits `<root>/profiles/<name>`.
fn as_profile(home: &Path) -> Option<(&Path, &OsStr)> {
    let profiles = home.parent().filter(|parent| parent.ends_with("profiles"))?;
    profiles.parent().zip(home.file_name())
}

fn active_profile(root: &Path) -> Option<String> {
    let content = file::read(&root.join("active_profile")).ok()?;
    let name =
        file::decode(&content).unwrap_or_else(|_| String::from_utf8_lossy(&content).into()).trim().to_owned();
    (!name.is_empty() && name != DEFAULT_PROFILE).then_some(name)
}

pub(crate) fn expand_tilde(path: &Path, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(user_home)) => user_home.components().chain(rest.components()).collect(),
        _ => path.into(),
    }
}

/// Leaves the path as it is if the current directory is gone; using it will then report that.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}
