//! What the buttons do. Each redirects to a screen, so that reloading that does nothing twice.

use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Redirect, Response};
use hermes_mcp::internal::catalog::Pins;
use hermes_mcp::internal::gateway::control::Action;
use hermes_mcp::internal::util::{Glob, digest, off_thread};
use hermes_mcp::{Caller, Config, Decision, HeldTool, Hub, Progress};

use super::form::{self, Kind};
use super::inventory::{Inventory, Server};
use super::jobs::{Done, Job, Purpose};
use super::text::counted;
use super::visit::{Fields, Visit, not_found};
use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::commands::{call, enable, login, restart};
use crate::exit::{Exit, require_usable};
use crate::support::{gateways, pending, tool_name, tool_switch};

/// How long a redirect waits for its job, for a client with our script and for one without.
const LIVE_WAIT: Duration = Duration::from_millis(700);
const PLAIN_WAIT: Duration = Duration::from_secs(10);

pub async fn restart(visit: &Visit) -> Result<Response, Exit> {
    let server = visit.query.require("server")?;
    restart::ask_to_restart(Some(server.into()), &visit.dashboard.options).await?;
    Ok(go_back(visit, format!("Restarted {server}.")))
}

pub async fn switch_server(visit: &Visit, is_on: bool) -> Result<Response, Exit> {
    edit(visit, move |server, options| {
        enable::save(slice::from_ref(&server.name), is_on, options)?;
        let rest = if is_on || server.clients.is_empty() {
            ""
        } else {
            " Its wrapped copy is its client's to turn off."
        };
        Ok(format!("{} {}.{rest}", if is_on { "Enabled" } else { "Disabled" }, server.name))
    })
    .await
}

pub async fn switch_tool(visit: &Visit, is_on: bool) -> Result<Response, Exit> {
    let tool = visit.query.require("tool")?.to_owned();
    edit(visit, move |server, options| {
        let tools = [Glob::escape(&tool)];
        if server.entry.is_some() {
            tool_switch::switch_by_filter(&server.name, &tools, is_on, options)?;
        }
        if !server.clients.is_empty() {
            tool_switch::switch_by_rule(&options.load(None)?, &server.name, &tools, is_on)?;
        }
        Ok(format!("Turned {tool} {}.", if is_on { "on" } else { "off" }))
    })
    .await
}

/// Names a held tool as it was shown, so that nothing else can be approved in its place.
pub fn version(tool: &HeldTool) -> String {
    format!("{:.32}", digest(tool.current.as_str()))
}

pub async fn approve(visit: &Visit) -> Result<Response, Exit> {
    let (tool, shown) = (visit.query.require("tool")?, visit.query.require("version")?.to_owned());
    let pins = Pins::of(&visit.dashboard.home, visit.query.require("server")?);
    off_thread(move || {
        let held = pins.held()?.into_iter().find(|tool| version(tool) == shown).ok_or_else(|| {
            Exit::usage("nothing was approved: the tool has changed again, or is no longer held")
        })?;
        Ok::<_, Exit>(pins.approve(&[held])?)
    })
    .await?;
    gateways::ask(Action::Discover, &visit.dashboard.options).await?;
    Ok(go_back(visit, format!("Approved {tool}.")))
}

pub async fn list_tools(visit: &Visit) -> Result<Response, Exit> {
    let (server, config) = (visit.query.require("server")?, load(visit, load_to_call).await?);
    let list = |hub: Hub, job: Arc<Job>| async move {
        hub.discover().await;
        call::require_callable(&hub, "")?;
        let count = hub.snapshot().servers.iter().flat_map(|it| &it.listing).map(|it| it.tools.len()).sum();
        Ok(Done::Said(format!("{} lists {}.", job.server, counted(&count, "tool"))))
    };
    let job = visit.dashboard.jobs.start(server, &config, Purpose::List, Fields::default(), list)?;
    Ok(go_to_job(visit, &job).await)
}

pub async fn log_in(visit: &Visit) -> Result<Response, Exit> {
    let (server, jobs) = (visit.query.require("server")?, &visit.dashboard.jobs);
    let config = load(visit, |server, options| Ok(login::load(server, options)?.0)).await?;
    // A second one might find its port taken.
    if let Some(job) =
        jobs.find(|job| job.server == server && job.purpose == Purpose::Login && job.is_running())
    {
        return Ok(go_to_job(visit, &job).await);
    }
    let name = config.entries().first().map_or(server, |entry| &entry.name).to_owned();
    let log_in = |hub: Hub, job: Arc<Job>| async move {
        let show = async |prompt| job.state.send_modify(|state| state.login = Some(prompt));
        let status = hub.login(&name, show).await?;
        login::require_connected(&hub, &status)?;
        Ok(Done::Said(format!("Logged in to {}: {}.", job.server, counted(&status.tools, "tool"))))
    };
    let job = jobs.start(server, &config, Purpose::Login, Fields::default(), log_in)?;
    Ok(go_to_job(visit, &job).await)
}

pub async fn paste_redirect(visit: &Visit, form: &Fields) -> Result<Response, Exit> {
    let (job, address) = (job(visit)?, form.require("address")?.trim());
    if !job.state.borrow().login.as_ref().is_some_and(|login| login.deliver(address)) {
        return Err(Exit::usage("that is not the answer to this login: it needs its `code` and `state`"));
    }
    job.state.send_modify(|state| state.login = None);
    Ok(go_to_job(visit, &job).await)
}

pub async fn try_tool(visit: &Visit, form: Fields) -> Result<Response, Exit> {
    let (server, name) = (visit.query.require("server")?, visit.query.require("tool")?.to_owned());
    let (config, purpose) = (load(visit, load_to_call).await?, Purpose::Try { tool: name.clone() });
    let call = |hub: Hub, job: Arc<Job>| async move {
        let tools = hub.discover().await;
        call::require_callable(&hub, &name)?;
        let tool = tool_name::find(&hub.config(), &tools, &format!("{}.", job.server), &name)?;
        let (arguments, began) = (form::read(&tool.input_schema(), &job.form)?, Instant::now());
        let caller = Caller::new().client("dashboard").on_progress(move |progress| {
            let Progress { done, total, message, .. } = progress;
            let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
            let text = format!("{done}{total} {}", message.as_deref().unwrap_or_default());
            job.state.send_modify(|state| state.progress = Some(text));
        });
        let output = pending::while_listed(&hub, hub.call_as(caller, tool.name(), arguments)).await?;
        Ok(Done::Called { output, took: began.elapsed() })
    };
    let job = visit.dashboard.jobs.start(server, &config, purpose, form, call)?;
    Ok(go_to_job(visit, &job).await)
}

/// About a call that has met an `ask` rule.
pub async fn decide(visit: &Visit, is_allowed: bool) -> Result<Response, Exit> {
    let call = pending::answer(visit.query.require("call")?, is_allowed, &visit.dashboard.options).await?;
    Ok(go_back(
        visit,
        format!("{} {}.{}.", if is_allowed { "Allowed" } else { "Denied" }, call.server, call.tool),
    ))
}

/// To a question that a tried tool has raised.
pub async fn answer(visit: &Visit, form: &Fields) -> Result<Response, Exit> {
    let (job, number) = (job(visit)?, visit.query.number::<usize>("question")?);
    let gone = || not_found("that question has been answered, or has timed out");
    let prompt = job.state.borrow().questions.get(number).ok_or_else(gone)?.prompt.clone();
    let decision = match visit.query.require("answer")? {
        "yes" => {
            for (control, field) in form::controls(&prompt.schema).iter().zip(&prompt.fields) {
                let text =
                    form.get(&control.name).filter(|_| !matches!(control.kind, Kind::Choice(_) | Kind::Json));
                text.map(|text| field.parse(text)).transpose().map_err(Exit::usage)?;
            }
            Decision::Submit(form::read(&prompt.schema, form)?.deserialize().unwrap_or_default())
        }
        _ => Decision::Decline,
    };
    let mut reply = None;
    job.state.send_modify(|state| reply = state.questions.get_mut(number).and_then(|it| it.reply.take()));
    reply.and_then(|reply| reply.send(decision).ok()).ok_or_else(gone)?;
    Ok(go_to_job(visit, &job).await)
}

pub async fn cancel(visit: &Visit) -> Result<Response, Exit> {
    let job = job(visit)?;
    job.cancellation.cancel();
    let _ = job.state.subscribe().wait_for(|state| state.outcome.is_some()).await;
    Ok(go_to_job(visit, &job).await)
}

pub fn job(visit: &Visit) -> Result<Arc<Job>, Exit> {
    let id: u64 = visit.query.number("job")?;
    visit.dashboard.jobs.find(|job| job.id == id).ok_or_else(|| not_found("that is too long ago"))
}

/// Runs `work` off this thread, with the visit's server and the options under which a command would find that.
async fn with_server<T: Send + 'static>(
    visit: &Visit,
    work: impl FnOnce(&Server, &Options) -> Result<T, Exit> + Send + 'static,
) -> Result<T, Exit> {
    let (server, dashboard) = (visit.query.require("server")?.to_owned(), visit.dashboard.clone());
    let replies = gateways::ask(Action::Status, &dashboard.options).await?.into_iter().map(Ok).collect();
    off_thread(move || {
        let inventory = Inventory::new(&dashboard, replies);
        // The commands would take a URL for a server, too.
        let known = inventory
            .servers
            .get(&server)
            .ok_or_else(|| not_found(format!("there is no server '{server}'")))?;
        work(known, &known.options(&dashboard.options))
    })
    .await
}

/// `change` says what it did.
async fn edit(
    visit: &Visit,
    change: impl FnOnce(&Server, &Options) -> Result<String, Exit> + Send + 'static,
) -> Result<Response, Exit> {
    // Two quick clicks must not both start from the same file.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    let notice = with_server(visit, |server, options| {
        let notice = change(server, options)?;
        Ok(match options.load_all().is_ok_and(|config| !config.settings().auto_reload) {
            true => notice + " Running gateways follow after `hermes-mcp reload`.",
            false => notice,
        })
    });
    Ok(go_back(visit, notice.await?))
}

async fn load(visit: &Visit, find: fn(&str, &Options) -> Result<Config, Exit>) -> Result<Config, Exit> {
    let config = with_server(visit, move |server, options| find(&server.name, options)).await?;
    require_usable(&config)?;
    Ok(config)
}

fn load_to_call(server: &str, options: &Options) -> Result<Config, Exit> {
    entry::load(server, options, ClientEntry::is_wrapped)
}

fn go_back(visit: &Visit, notice: String) -> Response {
    let id = visit.dashboard.keep_notice(notice);
    Redirect::to(&visit.links.with("notice", &id.to_string())).into_response()
}

async fn go_to_job(visit: &Visit, job: &Job) -> Response {
    job.settle(if visit.is_live { LIVE_WAIT } else { PLAIN_WAIT }).await;
    let (server, id) = (("server", &*job.server), ("job", &*job.id.to_string()));
    let address = match &job.purpose {
        Purpose::Try { tool } => visit.links.to("/tool", &[server, ("tool", tool), id]),
        Purpose::Login | Purpose::List => visit.links.to("/server", &[server, id]),
    };
    Redirect::to(&address).into_response()
}
