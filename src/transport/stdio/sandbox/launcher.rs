//! What a launcher such as `npx` needs to find its package: the user's settings, and its registries.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::folder::Folder;
use crate::config::{Environment, HostPattern};
use crate::sys::disk;
use crate::sys::places::tool_settings;
use crate::transport::stdio::malware::command_line::CommandLine;
use crate::transport::stdio::malware::launchers::is_listed;
use crate::transport::stdio::malware::package::Ecosystem;
use crate::transport::stdio::malware::settings::Settings;

const NPM_HOSTS: [&str; 2] = ["registry.npmjs.org:443", "registry.yarnpkg.com:443"];
const PYPI_HOSTS: [&str; 2] = ["pypi.org:443", "files.pythonhosted.org:443"];

/// The settings of npm that say where it writes, or who the user is at any registry.
const NPM_PERSONAL: &str = "cache prefix logs-dir tmp _auth _authToken _password otp key cert";

static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new("://[^/ \n\"']*@").expect("it is valid"));

pub(super) struct Launcher {
    pub line: CommandLine,
    /// The hosts that it takes packages from.
    pub registries: Vec<HostPattern>,
    /// The folders and files that it takes packages, or their versions, from.
    pub local_sources: Vec<PathBuf>,
    files: Vec<SettingsFile>,
}

/// The user's settings, which lie among files that are closed, and so are copied.
struct SettingsFile {
    /// It tells the launcher where the copy is.
    variable: &'static str,
    name: &'static str,
    /// Without credentials.
    public: String,
    /// With those for the user's own registries.
    private: String,
}

impl Launcher {
    /// `line` has the user's own variables, and `directory` is where it would run unconfined.
    pub(super) fn read(line: CommandLine, directory: &Path) -> Self {
        let settings = Settings::gather(&line, directory);
        let named = settings.0.iter().flat_map(|(_, value)| value.split([' ', ',']));
        let paths = named.clone().map(|it| Path::new(it.strip_prefix("file://").unwrap_or(it)));
        let local_sources = paths.filter(|path| path.is_absolute()).map(PathBuf::from).collect();
        // uv lets an index have a name, as in `mine=https://…`.
        let url = |text: &str| Url::parse(&text[text.find("http")?..]).ok().filter(Url::has_host);
        let urls: Vec<_> = named.chain(line.specifiers.iter().map(String::as_str)).filter_map(url).collect();
        let host = |url: &Url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?));
        let (usual, files) = match line.launcher.ecosystem {
            Ecosystem::Npm => (NPM_HOSTS, vec![npmrc(&line, directory, &urls)]),
            Ecosystem::PyPi => (PYPI_HOSTS, python_files(&line.environment)),
        };
        let hosts = urls.iter().filter_map(host).chain(usual.map(String::from));
        Self { registries: hosts.filter_map(|host| host.parse().ok()).collect(), local_sources, line, files }
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.files.iter().any(|file| file.private != file.public)
    }

    /// Whether its settings use this variable, or it is one of them.
    pub(super) fn uses(&self, variable: &str) -> bool {
        self.line.launcher.variable_prefixes.iter().any(|prefix| variable.to_lowercase().starts_with(prefix))
            || self.files.iter().any(|file| file.private.contains(&format!("${{{variable}")))
    }

    /// Points `environment` at copies of the settings, and returns the files that must be readable.
    pub(super) fn hand_over(
        &self,
        folder: &Folder,
        environment: &mut Environment,
        with_credentials: bool,
    ) -> io::Result<Vec<PathBuf>> {
        let mut needed = Vec::new();
        for SettingsFile { variable, name, public, private } in &self.files {
            environment.retain(|name, _| !name.eq_ignore_ascii_case(variable));
            let (text, prefix) = if with_credentials { (private, "fetch-") } else { (public, "") };
            if text.trim().is_empty() {
                continue;
            }
            let copy = folder.path().join(format!("{prefix}{name}"));
            disk::refresh(&copy, text)?;
            environment.insert(variable.into(), copy.clone().into());
            needed.push(copy);
            needed.extend(["cafile", "cert"].iter().filter_map(|key| value_of(key, text)).map(PathBuf::from));
            for (key, variable) in [("proxy", "HTTP_PROXY"), ("https-proxy", "HTTPS_PROXY")] {
                if let Some(proxy) = value_of(key, text).filter(|proxy| Url::parse(proxy).is_ok()) {
                    environment.entry(variable.into()).or_insert(proxy.into());
                }
            }
        }
        // uv's own file may name a cache that is closed.
        if self.files.iter().any(|file| value_of("cache-dir", &file.public).is_some()) {
            environment.entry("UV_CACHE_DIR".into()).or_insert(folder.home().join(".cache/uv").into());
        }
        Ok(needed)
    }
}

/// The user's and the project's, in one.
fn npmrc(line: &CommandLine, directory: &Path, registries: &[Url]) -> SettingsFile {
    let named = line.environment.iter().find(|(name, _)| name.eq_ignore_ascii_case("npm_config_userconfig"));
    let users =
        named.map(|(_, file)| directory.join(file)).or_else(|| Some(home(&line.environment)?.join(".npmrc")));
    let project = directory.ancestors().find(|it| it.join("package.json").exists()).unwrap_or(directory);
    let projects = Some(project.join(".npmrc")).filter(|file| Some(file) != users.as_ref());
    let text = users.iter().chain(&projects).map(|file| read(file)).collect::<Vec<_>>().join("\n");

    let key = |line: &str| {
        line.split_once('=').map(|(key, _)| key.trim().to_owned()).filter(|it| !it.starts_with([';', '#']))
    };
    let lines = |is_kept: &dyn Fn(&str) -> bool| -> String {
        text.lines()
            .filter(|line| key(line).is_some_and(|key| is_kept(&key)))
            .flat_map(|line| [line, "\n"])
            .collect()
    };
    let is_public = |key: &str| !key.starts_with("//") && !is_listed(key, NPM_PERSONAL);
    // The token for npm's own registry can publish in the user's name, and public packages need none.
    let is_for_own_registry = |key: &str| {
        let mut hosts =
            registries.iter().filter_map(Url::host_str).filter(|host| *host != "registry.npmjs.org");
        hosts.any(|host| key.strip_prefix("//").and_then(|it| it.split([':', '/']).next()) == Some(host))
    };
    SettingsFile {
        variable: "npm_config_userconfig",
        name: "npmrc",
        public: without_users(&lines(&is_public)),
        private: lines(&|key| is_public(key) || is_for_own_registry(key)),
    }
}

fn python_files(environment: &Environment) -> Vec<SettingsFile> {
    let variable = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let settings = home(environment).map(|home| tool_settings(home, variable));
    let file = |(name, folder, variable_name): (&'static str, &str, &'static str)| {
        let path = variable(variable_name).or_else(|| Some(settings.as_ref()?.join(folder).join(name)));
        let private = path.as_deref().map(read).unwrap_or_default();
        SettingsFile { variable: variable_name, name, public: without_users(&private), private }
    };
    [("uv.toml", "uv", "UV_CONFIG_FILE"), ("pip.conf", "pip", "PIP_CONFIG_FILE")].map(file).into()
}

fn without_users(text: &str) -> String {
    if text.contains('@') { USER_IN_URL.replace_all(text, "://").into() } else { text.into() }
}

/// The last value of a key in lines such as `key = value`.
fn value_of<'a>(key: &str, text: &'a str) -> Option<&'a str> {
    let value =
        text.lines().rev().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key)?.1;
    Some(value.trim().trim_matches(['"', '\'']))
}

fn home(environment: &Environment) -> Option<&Path> {
    environment.get(OsStr::new("HOME")).map(Path::new)
}

fn read(file: &Path) -> String {
    crate::sys::disk::read_start(file, 1 << 20)
}
