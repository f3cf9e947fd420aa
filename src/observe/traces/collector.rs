//! One request of OTLP over HTTP.

use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::trace::SpanData;
use prost::Message;
use reqwest::Client;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};

use super::settings::CollectorSettings;
use crate::protocol::json::Json;
use crate::web::client;
use crate::web::response::{ErrorBody, retry_after};

pub(super) struct Collector {
    settings: CollectorSettings,
    resource: ResourceAttributesWithSchema,
    /// Made for the first request, since that reads the certificates.
    client: Option<Client>,
}

pub(super) enum Refusal {
    Final(String),
    Transient { why: String, retry_after: Option<Duration> },
}

impl Collector {
    pub(super) fn new(mut settings: CollectorSettings, resource: ResourceAttributesWithSchema) -> Self {
        let format = if settings.is_json { "application/json" } else { "application/x-protobuf" };
        settings.headers.insert(CONTENT_TYPE, HeaderValue::from_static(format));
        if settings.is_compressed {
            settings.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Self { settings, resource, client: None }
    }

    pub(super) fn encode(&self, spans: Vec<SpanData>) -> io::Result<Bytes> {
        let resource_spans = group_spans_by_resource_and_scope(spans, &self.resource);
        let request = ExportTraceServiceRequest { resource_spans };
        let body =
            if self.settings.is_json { serde_json::to_vec(&request)? } else { request.encode_to_vec() };
        if !self.settings.is_compressed {
            return Ok(body.into());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        encoder.finish().map(Bytes::from)
    }

    /// Returns how many spans it has rejected. Its own words are left out, since they may quote the headers.
    pub(super) async fn post(&mut self, body: Bytes) -> Result<usize, Refusal> {
        let CollectorSettings { url, headers, tls, proxies, is_json, .. } = &self.settings;
        let client = match &self.client {
            Some(client) => client,
            None => self.client.insert(
                client::build(tls, proxies)
                    .map_err(|failure| Refusal::Final(in_our_terms(&failure.message)))?,
            ),
        };
        let sent = client.post(url.clone()).headers(headers.clone()).body(body).send().await;
        let response =
            sent.map_err(|error| Refusal::Transient { why: client::causes(&error), retry_after: None })?;
        let why = format!("it answered {}", response.status());
        match response.status().as_u16() {
            200..300 => Ok(rejected_spans(&ErrorBody::of(response).await.bytes, *is_json).unwrap_or(0)),
            429 | 502..=504 => Err(Refusal::Transient { why, retry_after: retry_after(&response) }),
            _ => Err(Refusal::Final(why)),
        }
    }
}

fn rejected_spans(body: &[u8], is_json: bool) -> Option<usize> {
    if is_json {
        // The count may be a number or a string.
        let response = Json::parse(str::from_utf8(body).ok()?).ok()?.to_object()?;
        return response.object("partialSuccess")?.get("rejectedSpans")?.to_plain_text().parse().ok();
    }
    ExportTraceServiceResponse::decode(body).ok()?.partial_success?.rejected_spans.try_into().ok()
}

/// The HTTP client names the keys of a server's entry.
fn in_our_terms(message: &str) -> String {
    message
        .replace("`ssl_verify`", "the collector's certificate")
        .replace("`client_cert`", "the client certificate")
        .replace("`client_key`", "the client key")
}
