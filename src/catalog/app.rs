//! What the Apps extension says of a tool, in its `_meta`.

use std::sync::Arc;

use crate::protocol::json::{Json, Object};

/// The older place of `ui.resourceUri`, which servers still fill.
const FLAT_VIEW: &str = "ui/resourceUri";

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    /// The resource in which a client shows the tool's result.
    pub view: Option<Arc<str>>,
    pub is_for_model: bool,
    pub is_for_app: bool,
}

impl App {
    pub(super) fn read(meta: &Object) -> Self {
        let ui = meta.object("ui").unwrap_or_default();
        let visibility = ui.get("visibility").and_then(Json::to_array);
        let is_for = |whom: &str| {
            visibility.as_ref().is_none_or(|all| all.iter().any(|it| *it.to_plain_text() == *whom))
        };
        Self {
            view: ui.text("resourceUri").or_else(|| meta.text(FLAT_VIEW)).map(|uri| (*uri).into()),
            is_for_model: is_for("model"),
            is_for_app: is_for("app"),
        }
    }

    /// Whether the tool shows that its server has an app.
    pub fn exists(&self) -> bool {
        self.view.is_some() || !self.is_for_model
    }
}
