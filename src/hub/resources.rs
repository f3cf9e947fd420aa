//! A server's resources and prompts, for the host and as tools for its model.

use std::sync::Arc;

use super::follow_up::FollowUp;
use super::routing::no_server;
use super::{Exchange, Hub};
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::api::prompt::{PromptOutput, PromptTemplate};
use crate::api::resource::{Resource, ResourceContents, ResourceTemplate, items};
use crate::builtin_tools::common::refusal;
use crate::builtin_tools::utility::{Utility, as_strings};
use crate::messages::registry::ScopedServer;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

impl Hub {
    /// A server's resources, from up to 50 pages. A server without the method has none.
    pub async fn list_resources(&self, server: &str) -> Result<Vec<Resource>, Error> {
        self.list(server, method::LIST_RESOURCES, "resources", Resource::read).await
    }

    /// A server's resource templates, listed as by [`Hub::list_resources`].
    pub async fn list_resource_templates(&self, server: &str) -> Result<Vec<ResourceTemplate>, Error> {
        self.list(server, method::LIST_TEMPLATES, "resourceTemplates", ResourceTemplate::read).await
    }

    /// Reads a resource, which may have several parts. Nothing is saved to disk.
    pub async fn read_resource(&self, server: &str, uri: &str) -> Result<Vec<ResourceContents>, Error> {
        let params = Object::new().with("uri", Json::string(uri));
        let result = self.fetch(server, method::READ_RESOURCE, params).await?;
        Ok(items(&result, "contents")
            .into_iter()
            .filter_map(|part| ResourceContents::read(part, uri))
            .collect())
    }

    /// A server's prompts, listed as by [`Hub::list_resources`].
    pub async fn list_prompts(&self, server: &str) -> Result<Vec<PromptTemplate>, Error> {
        self.list(server, method::LIST_PROMPTS, "prompts", PromptTemplate::read).await
    }

    /// Fills in a prompt. `arguments` is an object, whose values are sent as strings.
    pub async fn get_prompt(
        &self,
        server: &str,
        name: &str,
        arguments: impl Into<Json>,
    ) -> Result<PromptOutput, Error> {
        let not_object =
            || Error::new(ErrorKind::InvalidRequest, "a prompt's `arguments` must be a JSON object");
        let arguments = as_strings(&arguments.into().to_object().ok_or_else(not_object)?);
        let params = Object::new().with("name", Json::string(name)).with("arguments", arguments);
        Ok(PromptOutput::read(&self.fetch(server, method::GET_PROMPT, params).await?))
    }

    /// Bad arguments are answered without waking the server.
    pub(super) fn begin_utility(
        &self,
        scoped: &Arc<ScopedServer>,
        utility: Utility,
        params: &Object,
        caller: Caller,
    ) -> Exchange {
        match utility.params(&params.object("arguments").unwrap_or_default()) {
            Ok(params) => FollowUp::utility(&self.0.system, utility, caller).begin(scoped, params),
            Err(mistake) => Exchange::answered(scoped, refusal(&mistake)),
        }
    }

    pub(crate) async fn list<T>(
        &self,
        server: &str,
        method: &'static str,
        key: &'static str,
        read: fn(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let scoped = self.scoped(server).await?;
        let listing = FollowUp::listing(&self.0.system, method, key, self.attach_hooks(Caller::new()))
            .begin(&scoped, Object::new());
        Ok(items(&listing.complete().await?, key).into_iter().filter_map(read).collect())
    }

    async fn fetch(&self, server: &str, method: &'static str, params: Object) -> Result<Json, Error> {
        let scoped = self.scoped(server).await?;
        Exchange::begin(&scoped, method.into(), params, None, self.attach_hooks(Caller::new()))
            .complete()
            .await
    }

    async fn scoped(&self, server: &str) -> Result<Arc<ScopedServer>, Error> {
        let mut snapshots = self.0.snapshots.clone();
        let _ = snapshots.wait_for(|snapshot| snapshot.is_settled || snapshot.server(server).is_some()).await;
        let snapshot = self.snapshot();
        let scoped = snapshot.server(server).map(|view| view.scoped.clone());
        scoped.ok_or_else(|| self.unless_shut_down(no_server(&snapshot, server)))
    }
}
