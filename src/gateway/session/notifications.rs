//! Tells a client of the changes that it has an interest in.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::gateway::calls::task::Task;
use crate::gateway::change::Change;
use crate::gateway::service::Service;
use crate::gateway::{Reply, replies};
use crate::hub::Subscription;
use crate::protocol::era::Revision;
use crate::protocol::frame::{Frame, Id, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::protocol::outbox::Outbox;

/// How many resources one client, or one `subscriptions/listen`, may subscribe to.
pub(crate) const MAX_SUBSCRIPTIONS: usize = 1024;

const MAX_URI_BYTES: usize = 8 << 10;

/// How many subscriptions are on their way to the servers at once.
const SUBSCRIBING: usize = 16;

#[derive(Default)]
pub(crate) struct Interests {
    /// The generation of the tools that the client has, if it cares.
    pub tools: Option<u64>,
    pub prompts: bool,
    pub resources: bool,
    /// By the URI that the client knows.
    pub subscriptions: HashMap<String, Subscription>,
}

impl Interests {
    /// The notifications that a change calls for, with these `params` in common.
    pub(crate) fn notices(&self, change: &Change, params: &Object) -> Vec<Frame> {
        let is_anything = matches!(change, Change::Anything);
        let has_old_tools =
            |known| is_anything || matches!(change, Change::Tools { generation } if *generation > known);
        let lists = [
            (method::TOOLS_CHANGED, self.tools.is_some_and(has_old_tools)),
            (method::PROMPTS_CHANGED, self.prompts && (is_anything || matches!(change, Change::Prompts))),
            (
                method::RESOURCES_CHANGED,
                self.resources && (is_anything || matches!(change, Change::Resources)),
            ),
        ];
        let lists = lists.into_iter().filter(|(_, is_due)| *is_due);
        let updated =
            self.subscriptions.iter().filter_map(|(public, Subscription { location, .. })| match change {
                Change::Updated { server, uri } if *server == location.server => {
                    Some(format!("{public}{}", location.remainder_of(uri)?))
                }
                _ => is_anything.then(|| public.clone()),
            });
        let update = |uri: String| {
            Frame::notification(method::RESOURCE_UPDATED, params.clone().with("uri", Json::string(&uri)))
        };
        lists
            .map(|(method, _)| Frame::notification(method, params.clone()))
            .chain(updated.map(update))
            .collect()
    }
}

/// Passes changes on until the service ends its subscriptions. A slow reader gets fewer and broader ones.
pub(crate) async fn pass_on(
    service: &Service,
    mut changes: Receiver<Change>,
    outbox: &Outbox,
    notices: impl Fn(&Change) -> Vec<Frame>,
) {
    let passing = async {
        loop {
            outbox.room().await;
            let change = match changes.recv().await {
                Ok(change) => change,
                Err(RecvError::Lagged(_)) => Change::Anything,
                Err(RecvError::Closed) => return,
            };
            for notice in notices(&change) {
                outbox.push(&notice);
            }
        }
    };
    tokio::select! {
        () = passing => {}
        () = service.subscriptions_ended() => {}
    }
}

/// Subscribes at the first of the resource's possible servers that accepts.
pub(crate) async fn watch(
    service: &Service,
    uri: &str,
    revision: Revision,
) -> Result<Subscription, RpcError> {
    if uri.len() > MAX_URI_BYTES {
        return Err(replies::invalid_params(format!("The URI is longer than {MAX_URI_BYTES} bytes")));
    }
    let mut refusal = None;
    for location in service.merged_lists.locate(uri).await {
        match service.hub.subscribe(&location.server, &location.uri).await {
            Ok(watch) => return Ok(watch),
            Err(error) => refusal = refusal.or(Some(replies::failure(&error, revision))),
        }
    }
    Err(refusal.unwrap_or_else(|| replies::no_such_resource(uri, revision)))
}

/// Serves a stateless client's `subscriptions/listen`.
pub(crate) async fn listen(service: Arc<Service>, id: Id, filter: Object, outbox: Arc<Outbox>) -> Reply {
    const LISTS: [&str; 3] = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
    let (changes, mut granted) = (service.changes(), Object::new());
    let [tools, prompts, resources] = LISTS.map(|list| {
        let is_wanted = filter.get(list).and_then(Json::to_bool) == Some(true);
        if is_wanted {
            granted.set(list, json!(true));
        }
        is_wanted
    });
    let tools = tools.then(|| service.hub.tools().generation());
    let mut interests = Interests { tools, prompts, resources, subscriptions: HashMap::new() };
    if let Some(uris) = filter.get("resourceSubscriptions") {
        let uris = uris
            .deserialize::<Vec<String>>()
            .ok()
            .filter(|uris| uris.len() <= MAX_SUBSCRIPTIONS)
            .ok_or_else(|| {
                replies::invalid_params(format!(
                    "`resourceSubscriptions` must be a list of up to {MAX_SUBSCRIPTIONS} URIs"
                ))
            })?;
        let subscribe =
            |uri: String| async { watch(&service, &uri, Revision::STATELESS).await.ok().map(|it| (uri, it)) };
        let subscriptions: Vec<_> =
            futures_util::stream::iter(uris).map(subscribe).buffered(SUBSCRIBING).collect().await;
        granted.set(
            "resourceSubscriptions",
            Json::array(subscriptions.iter().flatten().map(|(uri, _)| Json::string(uri))),
        );
        interests.subscriptions.extend(subscriptions.into_iter().flatten());
    }
    let mut tasks = Vec::new();
    if let Some(ids) = filter.get("taskIds") {
        let ids = ids
            .deserialize::<BTreeSet<String>>()
            .map_err(|_| replies::invalid_params("`taskIds` must be a list of strings"))?;
        tasks.extend(ids.iter().filter_map(|id| service.tasks.get(id)));
        granted.set("taskIds", Json::array(tasks.iter().map(|task| Json::string(&task.id))));
    }
    let tag = replies::for_subscription(&id);
    outbox.push(&Frame::notification(method::LISTENING, tag.clone().with("notifications", granted)));
    let following = join_all(tasks.into_iter().map(|task| pass_on_task(task, &tag, &outbox)));
    tokio::select! {
        () = pass_on(&service, changes, &outbox, |change| interests.notices(change, &tag)) => {}
        () = async { following.await; std::future::pending().await } => {}
    }
    Ok(replies::finish(tag, Revision::STATELESS))
}

/// Tells of each change since the task's handle, up to its end.
async fn pass_on_task(task: Arc<Task>, tag: &Object, outbox: &Outbox) {
    let mut version = 0;
    loop {
        task.changed(&mut version).await;
        outbox.room().await;
        let (is_last, mut params) = (task.has_ended(), task.describe(Revision::STATELESS));
        tag.iter().for_each(|(key, value)| params.insert(key.into(), value.clone()));
        outbox.push(&Frame::notification(method::TASK_CHANGED, params));
        if is_last {
            return;
        }
    }
}
