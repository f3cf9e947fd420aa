//! What a command must read in order to run: its program, its interpreter and its script, each with its libraries.
//!
//! A link or a `#!` line that the server may have written leads only to the code of an installed interpreter, and no argument
//! is opened merely because it names a file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::grants::{Baseline, existing};
use crate::config::Environment;
use crate::sys::disk::read_start;
use crate::sys::sandbox::is_executable;

/// A launcher or a shell script may start any of these.
const USUAL_PROGRAMS: [&str; 6] = ["node", "npx", "python3", "python", "uv", "uvx"];

/// Programs that are given a script, without the version in their name.
const INTERPRETERS: [&str; 15] = [
    "node", "nodejs", "python", "pypy", "bun", "deno", "tsx", "ts-node", "uv", "ruby", "perl", "php", "java",
    "sh", "bash",
];
const SOURCE_ENDINGS: [&str; 13] =
    ["js", "mjs", "cjs", "ts", "mts", "cts", "py", "pyz", "rb", "pl", "php", "jar", "sh"];
const MANIFESTS: [&str; 6] =
    ["package.json", "pyproject.toml", "setup.py", "deno.json", "Gemfile", "composer.json"];

/// Beside a `bin`, one of these marks an installation of its own.
const INSTALLATION_MARKS: [&str; 6] =
    ["pyvenv.cfg", "conda-meta", "lib/node_modules", "include/node", "lib/ruby", "lib/jvm.cfg"];
const INSTALLATION_CODE: [&str; 7] =
    ["bin", "lib", "lib64", "libexec", "include", "ssl/cacert.pem", "pyvenv.cfg"];
/// These may hold keys.
const INSTALLATION_SETTINGS: [&str; 4] = ["share", "ssl", "conf", "etc/npmrc"];

/// Variables that name certificates or libraries.
#[rustfmt::skip]
const PATH_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
    "PIP_CERT", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH",
];

pub(super) struct Needs<'a> {
    pub read: Vec<PathBuf>,
    pub list: Vec<PathBuf>,
    baseline: &'a Baseline,
    path: OsString,
    directory: &'a Path,
    seen: Vec<PathBuf>,
}

impl<'a> Needs<'a> {
    pub(super) fn of(
        program: &Path,
        environment: &Environment,
        directory: &'a Path,
        baseline: &'a Baseline,
    ) -> Self {
        let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        let (read, list, seen) = Default::default();
        let mut needs = Self { read, list, baseline, path, directory, seen };
        needs.program(program);
        for name in USUAL_PROGRAMS {
            if let Some(program) = needs.find(name) {
                needs.program(&program);
            }
        }
        let named = PATH_VARIABLES.iter().filter_map(|name| environment.get(OsStr::new(name)));
        needs.read.extend(named.flat_map(std::env::split_paths).filter(|path| path.is_absolute()));
        // `pip install --user`
        let user_base = environment.get(OsStr::new("PYTHONUSERBASE"));
        needs.read.extend(user_base.into_iter().flat_map(|base| python_libraries(Path::new(base))));
        needs
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(&self.path);
        folders.map(|folder| self.directory.join(folder).join(name)).find(|path| is_executable(path))
    }

    pub(super) fn program(&mut self, path: &Path) {
        let is_redirected = self.baseline.is_redirected(path);
        let Some(file) = self.installations_of(path, is_redirected).filter(|_| !is_redirected) else {
            return;
        };
        if let Some(line) = first_line(&file) {
            let mut words = line.split_whitespace();
            let interpreter = match words.next() {
                Some(env) if env.ends_with("/env") => words
                    .find(|word| !word.starts_with('-') && !word.contains('='))
                    .and_then(|it| self.find(it)),
                interpreter => interpreter.map(PathBuf::from),
            };
            match interpreter {
                Some(interpreter) if self.baseline.is_writable(&file) => {
                    _ = self.installations_of(&interpreter, true)
                }
                Some(interpreter) => self.program(&interpreter),
                None => {}
            }
            if is_source(&file) || is_installed(&file) {
                self.script(&file);
            }
        }
        self.read.extend(file.ends_with("uvx").then(|| file.with_file_name("uv")));
        self.read.push(file);
    }

    /// Returns the program's real path, unless it has been seen or is none. With `is_servers`, the server may have chosen it.
    fn installations_of(&mut self, program: &Path, is_servers: bool) -> Option<PathBuf> {
        if self.seen.iter().any(|seen| seen == program) || !is_executable(program) {
            return None;
        }
        self.seen.push(program.into());
        let file = program.canonicalize().ok()?;
        if is_servers && !["python", "pypy", "node"].iter().any(|name| name_of(&file).starts_with(name)) {
            return None;
        }
        // A virtual environment's `python` is a link, and needs both its own place and where that leads.
        existing(program.parent())
            .chain(file.parent().map(Into::into))
            .for_each(|it| self.installation(&it, is_servers));
        Some(file)
    }

    /// `folder` holds a program.
    fn installation(&mut self, folder: &Path, is_servers: bool) {
        let Some(root) = folder.parent().filter(|root| !self.baseline.is_too_wide(root)) else { return };
        if self.seen.iter().any(|seen| seen == folder || is_servers && *seen == folder.join("*"))
            || ["/usr", "/usr/local"].map(Path::new).contains(&root)
        {
            return;
        }
        // It is opened further if the user's own command leads here too.
        self.seen.push(if is_servers { folder.join("*") } else { folder.into() });
        if folder.ends_with("shims") && root.join("versions").is_dir() {
            // pyenv and its kin choose a version as they start.
            let parts = ["shims", "versions", "version", "bin", "libexec", "plugins", "pyenv.d"];
            self.read.extend(parts.map(|part| root.join(part)));
            let choices = self.directory.ancestors().map(|folder| folder.join(".python-version"));
            self.read.extend(choices.filter(|file| !file.is_symlink()));
        } else if folder.ends_with("bin") && root.ends_with(".local") {
            // The rest of it is the user's data.
            self.read.extend(python_libraries(root).chain([root.join("lib/node_modules")]));
        } else if folder.ends_with("bin")
            && (INSTALLATION_MARKS.iter().any(|mark| root.join(mark).exists())
                || python_libraries(root).count() > 0)
        {
            let parts = INSTALLATION_CODE.iter().chain(INSTALLATION_SETTINGS.iter().filter(|_| !is_servers));
            let parts = parts.map(|part| root.join(part));
            self.read.extend(existing(parts).filter(|part| part.starts_with(root)));
            // The interpreter of a virtual environment that has a copy of it, or of a script that `sh` starts.
            let settings = read_start(&root.join("pyvenv.cfg"), 64 << 10);
            let home = settings.lines().find_map(|line| line.strip_prefix("home = "));
            let is_servers = is_servers || self.baseline.is_writable(root);
            existing(home).for_each(|home| self.installation(&home, is_servers));
        }
    }

    /// A source file, with the code that it may import.
    pub(super) fn script(&mut self, path: &Path) {
        let Some(file) = existing([path]).find(|_| !self.baseline.is_redirected(path)) else { return };
        let folders: Vec<_> =
            file.ancestors().skip(1).take_while(|it| !self.baseline.is_too_wide(it)).collect();
        let modules = file.ancestors().map(|folder| folder.join("node_modules"));
        self.read.extend(modules.filter(|modules| !modules.is_symlink()));
        if !is_installed(&file) {
            match folders.iter().find(|folder| has_manifest(folder)) {
                Some(project) => self.project(project),
                None => folders.first().into_iter().for_each(|folder| self.neighbours(folder, &file)),
            }
        }
        self.read.push(file);
    }

    /// All of it but its hidden files, such as `.env` and `.git`.
    pub(super) fn project(&mut self, folder: &Path) {
        if self.baseline.is_too_wide(folder) || !has_manifest(folder) {
            return;
        }
        self.read.extend(entries(folder).filter(|path| !name_of(path).starts_with('.')));
        self.list.push(folder.into());
        self.program(&folder.join(".venv/bin/python"));
    }

    /// Outside a project, only the source files of its language that lie beside it.
    fn neighbours(&mut self, folder: &Path, script: &Path) {
        let is_python = |path: &Path| path.extension() == Some("py".as_ref());
        let is_kin = |path: &PathBuf| match is_python(script) {
            true => is_python(path) || path.join("__init__.py").is_file(),
            false => is_source(path) && !is_python(path) && path.is_file(),
        };
        let kin: Vec<_> = entries(folder).filter(|path| path != script).filter(is_kin).collect();
        // Python lists a folder to import from it.
        self.list.extend((is_python(script) && !kin.is_empty()).then(|| folder.into()));
        self.read.extend(kin);
        // `python -m` looks for a package in the folder above it.
        if script.ends_with("__init__.py") || script.ends_with("__main__.py") {
            self.list.extend(folder.parent().map(Into::into));
        }
    }
}

/// The files that an interpreter among these words is told to run: what it loads first, and then its script.
pub(super) fn scripts(words: &[&str], directory: &Path) -> Vec<PathBuf> {
    let is_interpreter = |word: &str| {
        let name = name_of(Path::new(word));
        INTERPRETERS.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
    };
    let Some(start) = words.iter().position(|word| is_interpreter(word)) else { return Vec::new() };
    let mut found = Vec::new();
    for pair in words[start..].windows(2) {
        let path = directory.join(pair[1]);
        match pair[0] {
            "-c" | "-e" | "--eval" => break,
            "-m" => {
                let module = directory.join(pair[1].split('.').next().unwrap_or_default());
                let files =
                    [module.with_extension("py"), module.join("__init__.py"), module.join("__main__.py")];
                found.extend(files.into_iter().find(|file| file.is_file()));
                break;
            }
            "-r" | "--require" | "--import" | "--loader" => found.extend(is_source(&path).then_some(path)),
            _ if path.is_file() && (is_source(&path) || is_interpreter(pair[0])) => {
                return [found, vec![path]].concat();
            }
            // `node .`, `uv run --directory project`
            before
                if (is_interpreter(before) || ["--directory", "--project"].contains(&before))
                    && has_manifest(&path) =>
            {
                found.extend(MANIFESTS.iter().map(|name| path.join(name)).find(|file| file.is_file()));
                break;
            }
            _ => {}
        }
    }
    found
}

/// The folders with the programs of the Pythons that uv has installed.
pub(super) fn managed_pythons(folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = entries(folder).map(|it| it.join("bin")).filter(|it| it.is_dir()).collect();
    // The newest first, of names such as `cpython-3.9.20-linux-x86_64-gnu`.
    let minor =
        |bin: &PathBuf| bin.parent().and_then(|it| name_of(it).split('.').nth(1)?.parse::<u32>().ok());
    folders.sort_by_key(|bin| std::cmp::Reverse(minor(bin)));
    folders
}

fn python_libraries(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&root.join("lib"))
        .filter(|path| ["python", "pypy"].iter().any(|it| name_of(path).starts_with(it)))
}

/// Without links.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|entry| entry.path())
}

/// What follows its `#!`.
fn first_line(file: &Path) -> Option<String> {
    Some(read_start(file, 256).strip_prefix("#!")?.lines().next()?.into())
}

fn is_installed(file: &Path) -> bool {
    file.iter().any(|part| part == "node_modules")
}

fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending == *known))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
