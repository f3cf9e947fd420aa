//! How a tried tool, a login or a listing stands.

use hermes_mcp::{Content, Media, Prompt, ToolOutput};

use crate::dashboard::form::{self, Control};
use crate::dashboard::jobs::{Done, Job, Purpose, Question, State};
use crate::dashboard::links::Links;
use crate::dashboard::text::{self, Badge};
use crate::exit::{Exit, Status};
use crate::support::time;

const MAX_IMAGES: usize = 8;

/// SVG is not among them, since it can hold a script.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub struct JobView {
    pub id: u64,
    pub title: &'static str,
    pub badge: Badge,
    pub remark: String,
    /// The address that cancels it, while it runs.
    pub cancel: Option<String>,
    pub login: Option<Login>,
    pub questions: Vec<QuestionView>,
    pub failure: Option<Exit>,
    pub text: String,
    pub structured: Option<String>,
    pub images: Vec<String>,
    pub raw: Option<String>,
}

pub struct Login {
    /// `None` unless it is a web page.
    pub page: Option<String>,
    pub code: Option<String>,
    pub paste: String,
}

pub struct QuestionView {
    pub id: String,
    pub prompt: Prompt,
    pub controls: Vec<Control>,
    pub yes: String,
    pub no: String,
}

impl JobView {
    pub fn of(job: &Job, links: &Links) -> Self {
        let (state, id) = (job.state.borrow(), job.id.to_string());
        let State { progress, login, questions, outcome } = &*state;
        let action = |path, more: &[(&str, &str)]| links.action(path, &[&[("job", &*id)], more].concat());
        let is_waiting = login.is_some() || questions.iter().any(Question::is_open);
        // An approval is among the waiting calls, at the top of every screen.
        let open = questions.iter().enumerate().filter(|(_, it)| it.is_open() && !it.prompt.is_approval);
        let questions = open.map(|(number, question)| QuestionView {
            id: format!("question-{id}-{number}"),
            prompt: question.prompt.clone(),
            controls: form::controls(&question.prompt.schema),
            yes: links.answer(job.id, number, "yes"),
            no: links.answer(job.id, number, "no"),
        });
        let mut view = Self {
            id: job.id,
            title: match job.purpose {
                Purpose::Try { .. } => "Result",
                Purpose::Login => "Login",
                Purpose::List => "Listing",
            },
            badge: Badge { label: "running", tone: "busy" },
            remark: progress.clone().unwrap_or_else(|| time::span(job.began.elapsed().as_secs_f64())),
            cancel: outcome.is_none().then(|| action("/cancel", &[])),
            login: login.as_ref().map(|login| Login {
                page: Some(login.url().to_owned()).filter(|url| crate::cli::is_url(url)),
                code: login.user_code().map(Into::into),
                paste: action("/paste", &[]),
            }),
            questions: questions.collect(),
            failure: None,
            text: String::new(),
            structured: None,
            images: Vec::new(),
            raw: None,
        };
        let (label, tone) = match outcome {
            None if is_waiting => ("waiting for you", "warn"),
            None => return view,
            Some(Ok(Done::Said(text))) => {
                view.remark.clone_from(text);
                ("done", "good")
            }
            Some(Ok(Done::Called { output, took })) => {
                let image = |number: usize| action("/image", &[("number", &number.to_string())]);
                view.remark = time::duration(took.as_secs_f64() * 1000.0);
                view.text = text::bounded(&output.for_person());
                view.structured =
                    output.structured().filter(|_| view.text.is_empty()).map(|it| text::pretty(&it));
                view.images = (0..images(output).len()).map(image).collect();
                view.raw = Some(text::pretty(output.raw()));
                if output.is_error() { ("tool_error", "warn") } else { ("ok", "good") }
            }
            Some(Err(exit)) => {
                view.remark.clear();
                view.failure = Some(exit.clone()).filter(|exit| exit.status != Status::Interrupted);
                if view.failure.is_some() { ("failed", "bad") } else { ("cancelled", "off") }
            }
        };
        Self { badge: Badge { label, tone }, ..view }
    }
}

/// Those that a page may show, each with its type.
pub fn images(output: &ToolOutput) -> Vec<(&'static str, Media)> {
    let showable = |content| match content {
        Content::Image(media) => {
            Some((IMAGE_TYPES.into_iter().find(|it| Some(*it) == media.mime_type())?, media))
        }
        _ => None,
    };
    output.content().into_iter().filter_map(showable).take(MAX_IMAGES).collect()
}
