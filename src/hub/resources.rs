//! A server's resources and prompts, for the host.

use super::Hub;
use super::dispatch::exchange::paging::FollowUp;
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::api::prompt::{PromptOutput, PromptTemplate};
use crate::api::resource::{Resource, ResourceContents, ResourceTemplate, items};
use crate::builtin_tools::utility::as_strings;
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

    pub(crate) async fn list<T>(
        &self,
        server: &str,
        method: &'static str,
        key: &'static str,
        read: fn(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        self.await_server(server).await;
        let scoped = self.server_in(&self.snapshot(), server)?;
        let listing = FollowUp::listing(&self.0.system, method, key, self.attach_hooks(Caller::new()))
            .begin(&scoped, Object::new());
        Ok(items(&listing.complete().await?, key).into_iter().filter_map(read).collect())
    }

    async fn fetch(&self, server: &str, method: &'static str, params: Object) -> Result<Json, Error> {
        let mut caller = Caller::new();
        let span = self.start_host_span(method, None, &params, &mut caller);
        self.await_server(server).await;
        let result = self.send_request(server, method, params, caller).complete().await;
        if let Some(span) = span {
            span.finish(result.as_ref().map(|_| false));
        }
        result
    }
}
