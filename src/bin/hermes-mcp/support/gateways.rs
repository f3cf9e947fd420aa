//! How commands reach the running gateways.

use hermes_mcp::internal::gateway::control::{self, Action, Reply, Request};

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::terminal::output;

/// The replies of this home's gateways; with `--config`, of those that serve that file.
pub async fn ask(action: Action, options: &Options) -> Result<Vec<Reply>, Exit> {
    let replies = control::ask_all(options.without_file()?.home(), &request(action, options)?).await;
    let warn = |error: &std::io::Error| output::warn(&error.to_string());
    Ok(replies.into_iter().filter_map(|reply| reply.inspect_err(warn).ok()).collect())
}

pub fn request(action: Action, options: &Options) -> std::io::Result<Request> {
    Ok(Request { config: options.config.as_deref().map(std::path::absolute).transpose()?, action })
}

pub const NO_GATEWAY: &str = "no gateway is running";
pub const NO_GATEWAY_HINT: &str = "an agent starts one when it is next started after `wrap` or `connect`; `hermes-mcp doctor` tries the servers without one";

pub async fn ask_running(action: Action, options: &Options) -> Result<Vec<Reply>, Exit> {
    let none = || Exit::new(Status::Unavailable, "no_gateway", NO_GATEWAY).with_hint(Some(NO_GATEWAY_HINT));
    Some(ask(action, options).await?).filter(|replies| !replies.is_empty()).ok_or_else(none)
}

pub fn report_config_error(reply: &Reply) {
    if let Some(error) = &reply.config_error {
        output::complain(&format!("gateway {} keeps the config that it had: {error}", reply.pid), None);
    }
}
