//! Completes an entry with what the user's commands print: its secrets, and the headers of its helper.

mod command;
mod headers_helper;

use std::env::split_paths;
use std::ffi::OsStr;
use std::path::is_separator;
use std::sync::Arc;

use crate::api::failure::Failure;
use crate::config::model::secret_commands::{Run, RunError, reference};
use crate::config::safety::secrets::printed_secrets;
use crate::config::{Endpoint, RemoteLaunch, SecretCommand, StdioLaunch};
use crate::sys::program;
use crate::util::offload::off_thread;

/// The values of one server's secrets.
#[derive(Default)]
pub(crate) struct Secrets(Vec<Secret>);

struct Secret {
    command: SecretCommand,
    run: Run,
    value: String,
}

impl Secrets {
    /// Runs the commands whose values are not known, one after another since each may ask the user.
    pub(crate) async fn of(endpoint: &Endpoint) -> Result<Self, Failure> {
        Self::printed_by(&endpoint.server.secret_commands, endpoint).await
    }

    /// `template` with what its secrets' commands print now, whatever they printed before.
    #[cfg(feature = "oauth")]
    pub(crate) async fn fill_anew(template: &str, endpoint: &Endpoint) -> Result<String, Failure> {
        let (known, mut used) = (endpoint.secret_values(), endpoint.server.secret_commands.to_vec());
        used.retain(|command| template.contains(&reference(&command.name)));
        used.iter().for_each(|command| known.forget(command, &known.run_of(command)));
        Ok(Self::printed_by(&used, endpoint).await?.fill(template))
    }

    async fn printed_by(commands: &[SecretCommand], endpoint: &Endpoint) -> Result<Self, Failure> {
        let (known, mut secrets) = (endpoint.secret_values(), Self::default());
        for command in commands {
            let run = known.run_of(command);
            let value = run.get_or_init(|| value_of(command, endpoint)).await.clone().map_err(|error| {
                known.forget(command, &run);
                command::failure(&format!("the command for the secret `{}`", command.name), error)
            })?;
            secrets.0.push(Secret { command: command.clone(), run, value });
            secrets.mask(endpoint, None);
        }
        Ok(secrets)
    }

    /// For values that the server has refused.
    pub(crate) fn forget(&self, endpoint: &Endpoint) {
        self.0.iter().for_each(|Secret { command, run, .. }| endpoint.secret_values().forget(command, run));
    }

    pub(crate) fn local(&self, mut launch: StdioLaunch) -> StdioLaunch {
        launch.args.iter_mut().for_each(|argument| *argument = self.fill(argument));
        for value in launch.env.values_mut() {
            if let Some(text) = value.to_str() {
                *value = self.fill(text).into();
            }
        }
        launch
    }

    /// Also runs the entry's `headers_helper`.
    pub(crate) async fn remote(
        &self,
        launch: &RemoteLaunch,
        endpoint: &Endpoint,
    ) -> Result<Arc<RemoteLaunch>, Failure> {
        for Secret { command, .. } in self.0.iter().filter(|secret| secret.value.contains(char::is_control)) {
            let (name, reference) = (&command.name, reference(&command.name));
            if launch.headers.values().chain([&launch.url]).any(|text| text.contains(&reference)) {
                return Err(Failure::permanent(format!(
                    "the secret `{name}` has several lines, or a control character"
                ))
                .with_hint("have its command print nothing but the value"));
            }
        }
        let (template, mut launch) = (launch, launch.clone());
        launch.texts_mut().for_each(|text| *text = self.fill(text));
        // A user must not be able to have a secret put into a header of their own.
        launch.headers.extend(launch.user_headers.clone());
        launch.oauth.is_secret_stored = launch.oauth.client_secret == template.oauth.client_secret;
        self.mask(endpoint, Some(&launch));
        if let Some(helper) = &launch.headers_helper {
            launch.headers.extend(headers_helper::headers(helper, &launch.url, endpoint).await?);
            launch.headers.extend(launch.user_headers.clone());
            self.mask(endpoint, Some(&launch));
        }
        Ok(launch.into())
    }

    /// What is put in is never scanned again.
    fn fill(&self, template: &str) -> String {
        let mut pieces = template.split("${");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| {
            let filled = piece.split_once('}').and_then(|(name, rest)| {
                Some([&self.0.iter().find(|secret| secret.command.name == name)?.value, rest])
            });
            text + &filled.unwrap_or(["${", piece]).concat()
        })
    }

    fn mask(&self, endpoint: &Endpoint, launch: Option<&RemoteLaunch>) {
        endpoint.server.redactor.learn(|| printed_secrets(self.0.iter().map(|it| &*it.value), launch));
    }
}

async fn value_of(secret: &SecretCommand, endpoint: &Endpoint) -> Result<String, RunError> {
    let (own, environment) = (secret.clone(), endpoint.command_environment());
    let command = off_thread(move || {
        let (name, path) = (&own.words[0], environment.get(OsStr::new("PATH")).cloned().unwrap_or_default());
        let found = match name.contains(is_separator) {
            true => program::at(own.directory.join(name), &environment),
            false => split_paths(&path)
                .find_map(|it| program::in_folder(name, &own.directory.join(it), &environment)),
        };
        program::command(&found.unwrap_or_else(|| name.into()), &own.words[1..])
    });
    let command = command.await.map_err(|message| RunError { message, is_permanent: true })?;
    match command::output_of(command, &secret.directory, secret.timeout, endpoint).await?.trim() {
        "" => Err(RunError { message: "it printed nothing".into(), is_permanent: false }),
        value => Ok(value.into()),
    }
}
