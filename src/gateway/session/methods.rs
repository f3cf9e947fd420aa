//! What each of a client's requests leads to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytestring::ByteString;
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::time::timeout;

use super::instructions::Instructions;
use super::known_clients::{self, KnownClient};
use super::notifications::{self, MAX_SUBSCRIPTIONS};
use super::{Session, completion, roots, server_info, tasks, traced};
use crate::api::roots::Roots;
use crate::catalog::names::Naming;
use crate::catalog::tools::Tool;
use crate::config::Provider;
use crate::gateway::calls::questions::relayable;
use crate::gateway::calls::request::Request;
use crate::gateway::resources::list_cache::Kind;
use crate::gateway::resources::views::Views;
use crate::gateway::{Reply, apps, replies};
use crate::messages::registry::Snapshot;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::{Id, RpcError};
use crate::protocol::json::Json;
use crate::protocol::outbox::Outbox;
use crate::protocol::{extension, method};
use crate::util::offload::off_thread;
use crate::util::sync::lock;
use crate::util::task::catch_panic;

/// How long a greeting waits for the first listing, so that it can say what is offered and what is down.
const INITIALIZE_WAIT: Duration = Duration::from_millis(500);

/// Parts of the requests that we answer ourselves stay with the session, outside the memory budget.
const LARGEST_OWN_REQUEST: usize = 1 << 20;

/// A request that has been accepted. Dropping it cancels the request.
pub(crate) enum Work {
    Done(Json),
    Later(BoxFuture<'static, Reply>),
}

impl Work {
    pub(crate) fn later(work: impl Future<Output = Reply> + Send + 'static) -> Self {
        Self::Later(Box::pin(work))
    }

    pub(crate) async fn reply(self) -> Reply {
        match self {
            Self::Done(result) => Ok(result),
            Self::Later(work) => {
                catch_panic("a request", work).await.unwrap_or_else(|| Err(replies::after_panic()))
            }
        }
    }
}

impl Session {
    /// Accepts a request, for a transport that waits for the reply itself.
    pub(crate) fn begin(
        self: &Arc<Self>,
        id: &Id,
        request: Request,
        outbox: &Arc<Outbox>,
    ) -> Result<Work, RpcError> {
        catch_unwind(AssertUnwindSafe(|| self.work_for(id, request, outbox))).unwrap_or_else(|_| {
            tracing::error!("a request panicked");
            Err(replies::after_panic())
        })
    }

    fn work_for(self: &Arc<Self>, id: &Id, request: Request, outbox: &Arc<Outbox>) -> Result<Work, RpcError> {
        let stateless = request.stateless_revision()?;
        let is_forwarded =
            matches!(&*request.method, method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE);
        if !is_forwarded && request.params.size_hint() > LARGEST_OWN_REQUEST {
            let why =
                format!("`{:.100}` takes at most {LARGEST_OWN_REQUEST} bytes of parameters", request.method);
            return Err(replies::invalid_params(why));
        }
        let agreed = self.introduce(&request);
        let revision = stateless.or(agreed).unwrap_or(Revision::HANDSHAKE);
        let (this, done) = (|| self.clone(), Work::Done(Json::EMPTY_OBJECT));
        Ok(match (&*request.method, stateless) {
            _ if is_forwarded => traced::begin(self, id, request, revision, outbox)?,
            (method::LIST_TOOLS, _) => {
                request.require_first_page()?;
                let shows_apps = self.extensions(&request.meta).has_key(extension::APPS);
                Work::later(this().list_tools(self.client(&request), shows_apps, revision))
            }
            (method::LIST_PROMPTS, _) => self.list(Kind::Prompts, &request, revision)?,
            (method::LIST_RESOURCES, _) => self.list(Kind::Resources, &request, revision)?,
            (method::LIST_TEMPLATES, _) => self.list(Kind::Templates, &request, revision)?,
            (method::COMPLETE, _) => Work::later(completion::complete(this(), request.params, revision)),
            (method::INITIALIZE, _) => {
                let wanted =
                    request.params.text("protocolVersion").and_then(|version| Revision::parse(&version));
                Work::later(this().initialize(
                    self.client(&request),
                    wanted.filter(|it| !it.is_stateless()).unwrap_or(Revision::HANDSHAKE),
                ))
            }
            (method::DISCOVER, _) => self.discover(self.client(&request), revision),
            (method::LISTEN, Some(_)) => {
                let filter = request.params.object("notifications").unwrap_or_default();
                if filter.get("taskIds").is_some() {
                    tasks::require_extension(self, &request)?;
                }
                Work::later(notifications::listen(self.service.clone(), id.clone(), filter, outbox.clone()))
            }
            (method::GET_TASK | method::CANCEL_TASK, _)
            | (method::UPDATE_TASK, Some(_))
            | (method::TASK_RESULT, None) => tasks::begin(self, &request, revision, outbox)?,
            (method::LIST_TASKS, None) => {
                request.require_first_page()?;
                Work::Done(tasks::list(self, revision))
            }
            (method::SUBSCRIBE, None) => Work::later(this().subscribe(request.text("uri")?, revision)),
            (method::UNSUBSCRIBE, None) => {
                lock(&self.state).interests.subscriptions.remove(&*request.text("uri")?);
                done
            }
            (method::PING, None) => done,
            (method::SET_LOG_LEVEL, None) => {
                let level = replies::log_level(request.params.get("level").unwrap_or(&Json::EMPTY_OBJECT))?;
                lock(&self.state).log_level = Some(level);
                done
            }
            (method, _) if self.server_for(method, &request.meta).is_some() => {
                traced::begin(self, id, request, revision, outbox)?
            }
            (method, _) => return Err(RpcError::method_not_found(method)),
        })
    }

    /// The client's first request tells the servers what it can do. Returns the revision agreed on so far.
    fn introduce(&self, Request { method, params, meta, .. }: &Request) -> Option<Revision> {
        let mut state = lock(&self.state);
        let is_first = method != method::PING && !std::mem::replace(&mut state.is_introduced, true);
        if state.is_probing || is_first && self.is_on_stdio {
            state.is_probing = method == method::DISCOVER;
            self.service.hub.set_probed(state.is_probing);
        }
        let is_handshake = method == method::INITIALIZE;
        if is_first || is_handshake {
            let declared =
                if is_handshake { params.get("capabilities") } else { meta.get(meta::CAPABILITIES) };
            let mut capabilities = relayable(declared, self.service.hub.naming());
            if is_handshake {
                state.client_name = known_clients::name_in(params.get("clientInfo"));
                state.knows_tasks =
                    declared.and_then(Json::to_object).is_some_and(|all| all.has_key("tasks"));
                state.capabilities = Some(capabilities.clone().into());
            } else if roots::are_declared(declared) {
                // They come with its calls, so the server has to be told that they have come.
                capabilities.set("roots", json!({"listChanged": true}));
            }
            if self.is_on_stdio && !roots::are_declared(declared) {
                self.service.hub.roots().set(Roots::NONE);
            }
            self.service.hub.advertise(capabilities.into());
        }
        state.revision
    }

    fn client(&self, request: &Request) -> Option<KnownClient> {
        KnownClient::named(&self.client_name(&request.meta)?)
    }

    fn discover(self: &Arc<Self>, client: Option<KnownClient>, revision: Revision) -> Work {
        let (this, had_handshake) = (self.clone(), lock(&self.state).capabilities.is_some());
        Work::later(async move {
            this.await_servers(revision).await?;
            // The client has given up and sent `initialize`. If this succeeded after all, Codex would start us anew.
            if !had_handshake && lock(&this.state).capabilities.is_some() {
                return Err(RpcError::method_not_found(method::DISCOVER));
            }
            Ok(this.greet(client, revision))
        })
    }

    async fn initialize(self: Arc<Self>, client: Option<KnownClient>, revision: Revision) -> Reply {
        self.await_servers(revision).await?;
        lock(&self.state).revision = Some(revision);
        Ok(self.greet(client, revision))
    }

    async fn await_servers(&self, revision: Revision) -> Result<(), RpcError> {
        let hub = &self.service.hub;
        if hub.config().is_required() {
            hub.discover().await;
            if let Some((_, error)) = hub.snapshot().unavailable.first() {
                return Err(replies::failure(error, revision));
            }
        }
        // A greeting cannot be corrected, and a server under its own names holds up nobody else.
        let limit = if hub.naming() == Naming::Own { Duration::MAX } else { INITIALIZE_WAIT };
        let _ = timeout(limit, hub.listable()).await;
        Ok(())
    }

    fn greet(&self, client: Option<KnownClient>, revision: Revision) -> Json {
        let snapshot = self.service.hub.snapshot();
        let instructions = Instructions::of(&snapshot, client.map_or(usize::MAX, |it| it.instructions_limit));
        let result = server_info::result(&snapshot, &instructions.text, revision);
        lock(&self.state).instructions = client.map(|_| instructions);
        result
    }

    async fn list_tools(
        self: Arc<Self>,
        client: Option<KnownClient>,
        shows_apps: bool,
        revision: Revision,
    ) -> Reply {
        self.service.hub.listable().await;
        // Under the lock, so that a change comes either before the list or after the interest in it.
        let snapshot = {
            let (mut state, snapshot) = (lock(&self.state), self.service.hub.snapshot());
            state.interests.tools = Some(snapshot.tools.generation());
            snapshot
        };
        let (schemas, mut tools, mut own_names) =
            (snapshot.schemas, self.tools_for(client, &snapshot), Vec::new());
        // Any other client would show these to its model. Behind tool search no client learns of a view.
        if shows_apps && !self.service.hub.config().settings().tool_search {
            tools.extend_from_slice(&snapshot.app_tools);
            own_names = apps::own_names(&snapshot);
        }
        let views = Views::of(&snapshot);
        let is_unchanged = revision.is_stateless() || lock(&self.state).knows_tasks;
        let adapt =
            move |tool: &Tool, entry| if is_unchanged { entry } else { tasks::as_optional(tool, entry) };
        let list = move || {
            let entries =
                tools.iter().map(|tool| views.link(tool, adapt(tool, tool.listed(schemas, revision))));
            replies::list("tools", entries.chain(own_names), revision)
        };
        Ok(if schemas == Provider::Mcp { list() } else { off_thread(list).await })
    }

    fn tools_for(&self, client: Option<KnownClient>, snapshot: &Snapshot) -> Vec<Tool> {
        let Some(client) = client else { return snapshot.tools.iter().cloned().collect() };
        let is_spare = |tool: &Tool| {
            let route = snapshot.routes.get(tool.name());
            route.is_some_and(|route| {
                route.utility.is_some_and(|it| it.setting(&route.scoped.server).is_none())
            })
        };
        let max_name_length = self.service.hub.config().settings().max_name_length;
        let instructions = match &lock(&self.state).instructions {
            Some(sent) => sent.tools(snapshot, max_name_length),
            None => Instructions::of(snapshot, client.instructions_limit).tools(snapshot, max_name_length),
        };
        snapshot.tools.iter().filter(|tool| !is_spare(tool)).cloned().chain(instructions).collect()
    }

    fn list(&self, kind: Kind, request: &Request, revision: Revision) -> Result<Work, RpcError> {
        request.require_first_page()?;
        let (interests, service) = (&mut lock(&self.state).interests, self.service.clone());
        match kind {
            Kind::Prompts => interests.prompts = true,
            Kind::Resources | Kind::Templates => interests.resources = true,
        }
        Ok(Work::later(async move {
            Ok(replies::list(kind.key(), service.merged_lists.list(kind).await, revision))
        }))
    }

    async fn subscribe(self: Arc<Self>, uri: ByteString, revision: Revision) -> Reply {
        let watch = notifications::watch(&self.service, &uri, revision).await?;
        let subscriptions = &mut lock(&self.state).interests.subscriptions;
        if subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_SUBSCRIPTIONS} resources are subscribed to"),
            ));
        }
        subscriptions.insert(uri.into(), watch);
        Ok(Json::EMPTY_OBJECT)
    }
}
