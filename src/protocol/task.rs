//! A server's task, in the words of either era: the Tasks extension, or the experimental tasks of 2025-11-25.

use bytestring::ByteString;

use super::era::meta;
use super::json::{Json, Object};

/// A task at one moment.
pub(crate) struct TaskState {
    pub id: Json,
    pub status: Status,
    pub message: Option<ByteString>,
    pub ttl_ms: Option<u64>,
    pub poll_interval_ms: Option<u64>,
    /// With the extension's `result`, `error` or `inputRequests`.
    pub members: Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl TaskState {
    /// Reads the result of `tasks/get`, or a notification. A status that we do not know has not ended the task.
    pub(crate) fn read(members: Object) -> Option<Self> {
        let milliseconds = |keys: [&str; 2]| {
            Some(keys.iter().find_map(|key| members.get(key))?.deserialize::<f64>().ok()? as u64)
        };
        let status = match &*members.text("status")? {
            "input_required" => Status::InputRequired,
            "completed" => Status::Completed,
            "failed" => Status::Failed,
            "cancelled" => Status::Cancelled,
            _ => Status::Working,
        };
        Some(Self {
            id: Json::string(&members.text("taskId")?),
            status,
            message: members.text("statusMessage"),
            ttl_ms: milliseconds(["ttlMs", "ttl"]),
            poll_interval_ms: milliseconds(["pollIntervalMs", "pollInterval"]),
            members,
        })
    }

    /// The task that the result of a `tools/call` hands over in place of an outcome, if it does.
    pub(crate) fn of_handle(result: &Json) -> Option<Self> {
        const LARGEST: usize = 1 << 20;
        let result =
            (result.len() <= LARGEST && result.as_str().contains("taskId")).then(|| result.to_object())??;
        if result.text("resultType").is_some_and(|kind| kind == "task") {
            return Self::read(result);
        }
        let mut task = result.object("task")?;
        if let Some(meta) = result.get("_meta") {
            task.set("_meta", meta.clone());
        }
        Self::read(task)
    }
}

/// The id of the task that a handshake-era message says it is about.
pub(crate) fn related(message: &Object) -> Option<Json> {
    Some(Json::string(&message.object("_meta")?.object(meta::RELATED_TASK)?.text("taskId")?))
}

/// Makes a message one about this task, or about none.
pub(crate) fn relate(mut message: Object, id: Option<&str>) -> Object {
    let mut meta = message.object("_meta").unwrap_or_default();
    match id {
        Some(id) => meta.set(meta::RELATED_TASK, Object::new().with("taskId", Json::string(id))),
        None if meta.remove(meta::RELATED_TASK).is_none() => return message,
        None => {}
    }
    message.remove("_meta");
    if meta.is_empty() { message } else { message.with("_meta", meta) }
}
