//! What a span says, by OpenTelemetry's semantic conventions for MCP. Their names may still change, and are all here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytestring::ByteString;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanBuilder, SpanKind, Status, TraceContextExt, Tracer as _};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{self as sdk, SdkTracer};
use url::Url;

use crate::api::caller::span::{Answer, OpenSpan, Span};
use crate::api::error::{Error, ErrorKind};
use crate::config::{Launch, Server};
use crate::observe::{Arrival, Wire};
use crate::protocol::era::Revision;
use crate::protocol::frame::Id;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::text::shorten;
use crate::util::sync::lock;

const TRACE_PARENT: &str = "traceparent";
const TRACE_STATE: &str = "tracestate";

/// In characters, for any text from a caller or a server.
const LONGEST_TEXT: usize = 200;

/// What W3C Trace Context asks to be kept. A longer one is passed on, but is not in our spans.
const LONGEST_TRACE_STATE: usize = 512;

#[derive(Clone)]
pub(super) struct Tracer {
    pub sdk: SdkTracer,
    pub propagates: bool,
}

struct McpSpan {
    tracer: Tracer,
    context: Context,
    /// The `traceparent` that came with the request.
    given_parent: Option<ByteString>,
    /// `None` once it has ended, or if it is not sampled.
    recording: Mutex<Option<Recording>>,
}

struct Recording {
    span: sdk::Span,
    /// The last time that the request was written.
    sent: Option<(u64, Revision)>,
    uri: Option<String>,
    failure: Option<(ErrorKind, String)>,
}

impl Tracer {
    /// The span of a request that has come to the hub. `None` for a method that is not traced.
    pub(super) fn start(
        self,
        arrival: &Arrival<'_>,
        agent: Option<&str>,
        client: Option<&str>,
    ) -> Option<OpenSpan> {
        if !matches!(arrival.method, method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE) {
            return None;
        }
        let parent = self.parent_in(&arrival.meta).unwrap_or_default();
        let mut span = self.start_span(SpanKind::Server, arrival.method, arrival.name.as_deref(), &parent);
        span.given_parent = arrival.meta.text(TRACE_PARENT);
        span.record(|Recording { span, .. }| {
            span.set_attributes(agent.map(|agent| text("hermes_mcp.agent", agent)));
            span.set_attributes(client.map(|client| text("hermes_mcp.client", client)));
            if let Some(Wire { id, revision, is_stdio }) = arrival.wire {
                let id = match id {
                    Id::Number(number) => number.to_string().into(),
                    Id::Other(json) => json.to_plain_text(),
                };
                span.set_attributes(envelope(&id, revision));
                span.set_attributes(network(is_stdio));
            }
        });
        Some(OpenSpan(Arc::new(span)))
    }

    fn start_span(self, kind: SpanKind, method: &str, target: Option<&str>, parent: &Context) -> McpSpan {
        let target = match method {
            method::CALL_TOOL => target.map(|name| text("gen_ai.tool.name", name)),
            method::GET_PROMPT => target.map(|name| text("gen_ai.prompt.name", name)),
            _ => None,
        };
        let name = target.as_ref().map_or_else(|| method.to_owned(), |it| format!("{method} {}", it.value));
        let mut attributes = Vec::with_capacity(12);
        attributes.push(text("mcp.method.name", method));
        attributes.extend(target);
        if method == method::CALL_TOOL {
            attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        }
        let builder = SpanBuilder::from_name(name).with_kind(kind).with_attributes(attributes);
        let span = self.sdk.build_with_context(builder, parent);
        // Not the thread's current context, which is the host's and may be another task's. Despite its name, this
        // takes a local span too.
        let context = Context::new().with_remote_span_context(span.span_context().clone());
        let recording =
            span.is_recording().then_some(Recording { span, sent: None, uri: None, failure: None });
        McpSpan { tracer: self, context, given_parent: None, recording: Mutex::new(recording) }
    }

    /// `None` if `meta` names no parent, or a malformed one.
    fn parent_in(&self, meta: &Object) -> Option<Context> {
        let parent = meta.text(TRACE_PARENT).filter(|_| self.propagates)?;
        // The propagator would take ids that are too short.
        if !parent.trim().split('-').map(str::len).take(4).eq([2, 32, 16, 2]) {
            return None;
        }
        let state = meta.text(TRACE_STATE).filter(|state| state.len() <= LONGEST_TRACE_STATE);
        let fields = [(TRACE_PARENT, parent)].into_iter().chain(state.map(|state| (TRACE_STATE, state)));
        let fields: HashMap<String, String> = fields.map(|(key, value)| (key.into(), value.into())).collect();
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
        context.has_active_span().then_some(context)
    }
}

impl McpSpan {
    fn record(&self, record: impl FnOnce(&mut Recording)) {
        lock(&self.recording).as_mut().map(record);
    }

    fn trace_parent(&self) -> Json {
        let span = self.context.span();
        let ids = span.span_context();
        Json::string(&format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags()))
    }
}

impl Span for McpSpan {
    fn child(&self, server: &Server, method: &str, params: &mut Object) -> OpenSpan {
        let mut meta = params.object("_meta").unwrap_or_default();
        let named = self.tracer.parent_in(&meta);
        // A host's hook may have named a parent since the request came.
        let parent = named.as_ref().filter(|_| meta.text(TRACE_PARENT) != self.given_parent);
        let (tracer, name) = (self.tracer.clone(), params.text("name"));
        let child =
            tracer.start_span(SpanKind::Client, method, name.as_deref(), parent.unwrap_or(&self.context));
        let mut uri = None;
        child.record(|recording| {
            recording.span.set_attributes(describe_server(server));
            let given = params.text("uri").filter(|_| method == method::READ_RESOURCE);
            uri = given.and_then(|uri| plain_uri(&uri, server));
            recording.uri.clone_from(&uri);
        });
        // Only now is it known which server's secrets may be in it.
        self.record(|recording| recording.uri = uri);
        if self.tracer.propagates {
            if named.is_none() {
                // It belongs to no trace that we are part of.
                meta.remove(TRACE_STATE);
            }
            params.set("_meta", meta.with(TRACE_PARENT, child.trace_parent()));
        }
        OpenSpan(Arc::new(child))
    }

    fn sent(&self, id: u64, revision: Revision) {
        self.record(|recording| recording.sent = Some((id, revision)));
    }

    fn fail(&self, error: &Error) {
        self.record(|recording| recording.failure = Some((error.kind(), own_words(error))));
    }

    fn end(&self, answer: Answer) {
        let Some(Recording { mut span, sent, uri, failure }) = lock(&self.recording).take() else { return };
        span.set_attributes(sent.into_iter().flat_map(|(id, revision)| envelope(&id.to_string(), revision)));
        span.set_attributes(uri.map(|uri| KeyValue::new("mcp.resource.uri", uri)));
        let (kind, description) = failure.unzip();
        let error_type = match answer {
            Answer::Result => return span.end(),
            Answer::RpcError(code) => {
                span.set_attribute(KeyValue::new("rpc.response.status_code", code.to_string()));
                code.to_string()
            }
            // The gateway reports its own failures as results too, so that the model reads them.
            Answer::ToolError => kind.map_or("tool_error", ErrorKind::code).into(),
            Answer::Nothing => kind.unwrap_or(ErrorKind::Cancelled).code().into(),
        };
        span.set_attribute(KeyValue::new("error.type", error_type));
        span.set_status(Status::error(description.unwrap_or_default()));
        span.end();
    }
}

fn text(key: &'static str, value: &str) -> KeyValue {
    KeyValue::new(key, shorten(value, LONGEST_TEXT).into_owned())
}

fn envelope(id: &str, revision: Revision) -> [KeyValue; 2] {
    [text("jsonrpc.request.id", id), KeyValue::new("mcp.protocol.version", revision.as_str())]
}

fn network(is_stdio: bool) -> impl Iterator<Item = KeyValue> {
    let protocol = (!is_stdio).then(|| KeyValue::new("network.protocol.name", "http"));
    protocol.into_iter().chain([KeyValue::new("network.transport", if is_stdio { "pipe" } else { "tcp" })])
}

fn describe_server(server: &Server) -> Vec<KeyValue> {
    let mut attributes = vec![text("hermes_mcp.server", &server.name)];
    match &server.launch {
        Launch::Stdio(_) => attributes.extend(network(true)),
        Launch::Remote(remote) => {
            attributes.extend(network(false));
            // Parsing changes the case of a host, after which a secret in it would not be recognised.
            let url = Url::parse(&server.redactor.mask_known(&remote.url)).ok();
            if let Some((host, port)) =
                url.as_ref().and_then(|url| url.host_str().zip(url.port_or_known_default()))
            {
                attributes.push(text("server.address", host.trim_matches(['[', ']'])));
                attributes.push(KeyValue::new("server.port", i64::from(port)));
            }
        }
        Launch::Custom(_) => {}
    }
    attributes
}

/// Without what may be a credential or an argument: the user, the password, the query and the fragment.
fn plain_uri(uri: &str, server: &Server) -> Option<String> {
    let is_data = uri.trim_start().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"));
    // A password that is not escaped may have a `/`, `?` or `#` in it.
    let after_host = uri.split_once("://").and_then(|(_, rest)| rest.split_once(['/', '?', '#']));
    let hides_password = after_host.is_some_and(|(host, rest)| !host.is_empty() && rest.contains('@'));
    let start = uri.split(['?', '#']).next().filter(|_| !is_data && !hides_password)?;
    let plain = match start.split_once("://") {
        Some((scheme, rest)) => {
            let authority = rest.split('/').next().unwrap_or_default();
            format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
        }
        None => start.into(),
    };
    Some(server.redactor.redact_start(&plain, LONGEST_TEXT))
}

/// The first clause of a message. Its cause may be a server's error, reply or stderr, which may quote the arguments.
fn own_words(error: &Error) -> String {
    let message = error.to_string();
    let end = [": ", "; ", "\n"].into_iter().filter_map(|mark| message.find(mark)).min();
    shorten(&message[..end.unwrap_or(message.len())], LONGEST_TEXT).into()
}
