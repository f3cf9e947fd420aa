//! The standard `OTEL_*` variables. A bad one gets a warning, and counts as unset.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::Sampler;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::config::load::traces::TraceVariables;
use crate::config::{ChildEnvironment, ClientCert, RemoteLaunch, Verification};

/// The largest number that a variable may have. In milliseconds, it also stands for no time limit.
const LARGEST: u32 = i32::MAX as u32;

pub(super) struct Settings {
    pub sampler: Sampler,
    pub resource: Resource,
    /// Whether `traceparent` is read and written.
    pub propagates: bool,
    pub batching: Batching,
    pub collector: CollectorSettings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Batching {
    /// How long a span waits for others.
    pub delay: Duration,
    pub queue_size: usize,
    pub batch_size: usize,
}

pub(super) struct CollectorSettings {
    pub url: Url,
    pub headers: HeaderMap,
    pub is_json: bool,
    pub is_compressed: bool,
    /// For one batch, with all its attempts.
    pub timeout: Duration,
    /// The certificates and the proxies, as the HTTP client takes them.
    pub tls: RemoteLaunch,
    pub proxies: ChildEnvironment,
}

impl Settings {
    /// The settings, unless traces are off, and the warnings. These quote no value, since it may be a key.
    pub(super) fn read(variables: &TraceVariables) -> (Option<Self>, Vec<String>) {
        let mut reader = Reader { variables, warnings: Vec::new() };
        (reader.settings(), reader.warnings)
    }
}

struct Reader<'a> {
    variables: &'a TraceVariables,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn settings(&mut self) -> Option<Settings> {
        if self.choice("OTEL_SDK_DISABLED", &["true", "false"]) == Some("true")
            || !self.lists("OTEL_TRACES_EXPORTER", "otlp")
        {
            return None;
        }
        Some(Settings {
            collector: self.collector()?,
            sampler: self.sampler(),
            resource: self.resource(),
            propagates: self.lists("OTEL_PROPAGATORS", "tracecontext"),
            batching: self.batching(),
        })
    }

    fn collector(&mut self) -> Option<CollectorSettings> {
        let name = self.exporter_variable("PROTOCOL");
        if self.text(&name).is_some_and(|protocol| protocol.eq_ignore_ascii_case("grpc")) {
            self.warnings.push(format!(
                "no traces are exported, since {name} is `grpc`; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to \
                 `http/protobuf`, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to a URL such as \
                 http://localhost:4318/v1/traces"
            ));
            return None;
        }
        let url = self.url()?;
        let path = |option| self.text(&self.exporter_variable(option)).map(PathBuf::from);
        let tls = RemoteLaunch {
            url: url.to_string(),
            verification: path("CERTIFICATE").map(Verification::Bundle).unwrap_or_default(),
            client_cert: path("CLIENT_CERTIFICATE").map(|cert| ClientCert {
                cert,
                key: path("CLIENT_KEY"),
                passphrase: None,
            }),
            ..RemoteLaunch::default()
        };
        Some(CollectorSettings {
            url,
            headers: self.headers(),
            is_json: self.choice(&name, &["http/protobuf", "http/json"]) == Some("http/json"),
            is_compressed: self.choice(&self.exporter_variable("COMPRESSION"), &["gzip", "none"])
                == Some("gzip"),
            timeout: self
                .timeout(&self.exporter_variable("TIMEOUT"), 10_000)
                .min(self.timeout("OTEL_BSP_EXPORT_TIMEOUT", 30_000)),
            tls,
            proxies: ChildEnvironment { inherited: self.variables.0.clone(), ..ChildEnvironment::default() },
        })
    }

    fn url(&mut self) -> Option<Url> {
        let name = self.exporter_variable("ENDPOINT");
        let url = self.text(&name).and_then(|text| Url::parse(text).ok());
        let Some(mut url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            self.warnings.push(format!(
                "no traces are exported, since {name} is not a URL that starts with http:// or https://"
            ));
            return None;
        };
        if !name.contains("TRACES") {
            url.path_segments_mut().ok()?.pop_if_empty().extend(["v1", "traces"]);
        }
        Some(url)
    }

    fn headers(&mut self) -> HeaderMap {
        let headers = |text| {
            pairs(text)?.into_iter().try_fold(HeaderMap::new(), |mut headers, (name, value)| {
                let mut value = HeaderValue::try_from(value).ok()?;
                value.set_sensitive(true);
                headers.try_insert(HeaderName::try_from(name).ok()?, value).ok()?;
                Some(headers)
            })
        };
        self.parse(&self.exporter_variable("HEADERS"), "a list of HTTP headers, as `a=1,b=2`", headers)
            .unwrap_or_default()
    }

    fn sampler(&mut self) -> Sampler {
        #[rustfmt::skip]
        let names = [
            "always_on", "always_off", "traceidratio",
            "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio",
        ];
        let name = self.choice("OTEL_TRACES_SAMPLER", &names).unwrap_or("parentbased_always_on");
        let root = match name.trim_start_matches("parentbased_") {
            "always_on" => Sampler::AlwaysOn,
            "always_off" => Sampler::AlwaysOff,
            _ => {
                let ratio = |text: &str| text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
                let ratio = self.parse("OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1", ratio);
                Sampler::TraceIdRatioBased(ratio.unwrap_or(1.0))
            }
        };
        if name.starts_with("parentbased_") { Sampler::ParentBased(Box::new(root)) } else { root }
    }

    fn resource(&mut self) -> Resource {
        let given = self.parse("OTEL_RESOURCE_ATTRIBUTES", "a list such as `a=1,b=2`", pairs);
        let name = self.text("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.to_owned()));
        Resource::builder_empty()
            .with_detector(Box::new(TelemetryResourceDetector))
            .with_service_name("hermes-mcp")
            .with_attribute(KeyValue::new("process.pid", i64::from(std::process::id())))
            .with_attributes(
                given.into_iter().flatten().chain(name).map(|(key, value)| KeyValue::new(key, value)),
            )
            .build()
    }

    fn batching(&mut self) -> Batching {
        let queue_size = self.number("OTEL_BSP_MAX_QUEUE_SIZE", 1).unwrap_or(2048) as usize;
        Batching {
            delay: Duration::from_millis(self.number("OTEL_BSP_SCHEDULE_DELAY", 0).unwrap_or(5000).into()),
            queue_size,
            batch_size: queue_size
                .min(self.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1).unwrap_or(512) as usize),
        }
    }

    fn timeout(&mut self, name: &str, default: u32) -> Duration {
        let millis = self.number(name, 0).unwrap_or(default);
        Duration::from_millis(if millis == 0 { LARGEST } else { millis }.into())
    }

    fn number(&mut self, name: &str, least: u32) -> Option<u32> {
        let number = |text: &str| text.parse().ok().filter(|number| (least..=LARGEST).contains(number));
        self.parse(name, &format!("a whole number from {least} to {LARGEST}"), number)
    }

    /// Whether a list has `ours`, the one item that we support, as it has by default.
    fn lists(&mut self, name: &str, ours: &str) -> bool {
        let Some(list) = self.text(name) else { return true };
        let has = |wanted| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(wanted));
        if !has(ours) && !has("none") {
            self.warnings.push(format!(
                "{name} does not list `{ours}`, the only one supported, so it counts as `none`"
            ));
        }
        has(ours)
    }

    fn choice(&mut self, name: &str, choices: &[&'static str]) -> Option<&'static str> {
        let choice = |text: &str| choices.iter().copied().find(|it| it.eq_ignore_ascii_case(text));
        self.parse(name, &format!("one of {}", choices.join(", ")), choice)
    }

    fn parse<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        let value = parse(self.text(name)?);
        if value.is_none() {
            self.warnings.push(format!("{name} is ignored, since it is not {expected}"));
        }
        value
    }

    /// The name of an option's variable for traces if that is set, or else of the one for all signals.
    fn exporter_variable(&self, option: &str) -> String {
        let own = format!("OTEL_EXPORTER_OTLP_TRACES_{option}");
        if self.text(&own).is_some() { own } else { format!("OTEL_EXPORTER_OTLP_{option}") }
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        self.variables.0.get(OsStr::new(name))?.to_str().map(str::trim).filter(|text| !text.is_empty())
    }
}

/// `a=1,b=2`, percent-encoded.
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8().ok().map(String::from);
    let pair = |pair: &str| {
        let (key, value) = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((decode(key)?, decode(value)?))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &[(&str, &str)]) -> (Option<Settings>, Vec<String>) {
        let all = [("EXPORTER_OTLP_ENDPOINT", "http://localhost:4318")].iter().chain(given);
        Settings::read(&TraceVariables(
            all.map(|(name, it)| (format!("OTEL_{name}").into(), it.into())).collect(),
        ))
    }

    #[test]
    fn only_the_endpoint_of_all_signals_gets_a_path() {
        for (name, given, url) in [
            ("EXPORTER_OTLP_ENDPOINT", " http://a:1 ", "http://a:1/v1/traces"),
            ("EXPORTER_OTLP_ENDPOINT", "https://a/b/", "https://a/b/v1/traces"),
            ("EXPORTER_OTLP_ENDPOINT", "https://a/b?c", "https://a/b/v1/traces?c"),
            ("EXPORTER_OTLP_TRACES_ENDPOINT", "http://a:1", "http://a:1/"),
            ("EXPORTER_OTLP_TRACES_ENDPOINT", "", "http://localhost:4318/v1/traces"),
        ] {
            assert_eq!(read(&[(name, given)]).0.unwrap().collector.url.as_str(), url);
        }
    }

    #[test]
    fn a_bad_value_gets_one_warning_that_does_not_quote_it_and_counts_as_unset() {
        for (name, value) in [
            ("SDK_DISABLED", "yes!"),
            ("EXPORTER_OTLP_PROTOCOL", "http/xml"),
            ("EXPORTER_OTLP_COMPRESSION", "zstd"),
            ("EXPORTER_OTLP_TRACES_TIMEOUT", "10s"),
            ("EXPORTER_OTLP_HEADERS", "Authorization: Bearer key"),
            ("EXPORTER_OTLP_HEADERS", "key=two%0Alines"),
            ("RESOURCE_ATTRIBUTES", "a=1,lonely"),
            ("TRACES_SAMPLER", "xray"),
            ("BSP_SCHEDULE_DELAY", "-1"),
            ("BSP_MAX_QUEUE_SIZE", "99999999999"),
            ("BSP_MAX_EXPORT_BATCH_SIZE", "00"),
        ] {
            let (settings, warnings) = read(&[(name, value)]);
            assert!(
                matches!(&warnings[..], [it] if it.contains(name) && !it.contains(value)),
                "{warnings:?}"
            );
            let Settings { collector, batching, .. } = settings.unwrap();
            assert_eq!(
                batching,
                Batching { delay: Duration::from_secs(5), queue_size: 2048, batch_size: 512 }
            );
            assert!(collector.headers.is_empty() && !collector.is_json && !collector.is_compressed);
            assert_eq!(collector.timeout, Duration::from_secs(10));
        }
    }

    #[test]
    fn a_batch_fits_the_queue_and_the_shorter_timeout_counts() {
        let given =
            [("BSP_MAX_QUEUE_SIZE", "8"), ("EXPORTER_OTLP_TIMEOUT", "0"), ("BSP_EXPORT_TIMEOUT", "70000")];
        let settings = read(&given).0.unwrap();
        assert_eq!((settings.batching.batch_size, settings.collector.timeout.as_secs()), (8, 70));
    }

    #[test]
    fn a_ratio_is_from_zero_to_one() {
        for (given, ratio, warned) in [("0.25", "0.25", 0), ("25", "1.0", 1), ("NaN", "1.0", 1)] {
            let (settings, warnings) =
                read(&[("TRACES_SAMPLER", "ParentBased_TraceIdRatio"), ("TRACES_SAMPLER_ARG", given)]);
            let sampler = format!("{:?}", settings.unwrap().sampler);
            assert_eq!(
                (sampler, warnings.len()),
                (format!("ParentBased(TraceIdRatioBased({ratio}))"), warned)
            );
        }
    }
}
