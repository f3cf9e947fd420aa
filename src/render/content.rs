//! Content blocks as text. No block is dropped without a note in its place.

use super::block::{Binary, Block, Kind};
use super::invisible::strip;
use super::media::{MAX_FILES, NotSaved, Saved};
use super::text::{one_line, shorten};
use crate::protocol::json::Object;

/// A `data:` URI or a made-up type can be of any length.
const LONGEST_LABEL: usize = 200;

/// `attachment` is what became of a binary block, and `reader` the tool that fetches the server's resources.
pub(crate) fn for_model(
    block: &Block,
    attachment: Option<&Result<Saved, NotSaved>>,
    reader: Option<&str>,
) -> String {
    match (block, attachment) {
        (Block::Text(text), _) => strip(text).into_owned(),
        (Block::Binary(binary), Some(Ok(saved))) => saved_note(binary, saved),
        (Block::Binary(binary), Some(Err(why))) => unsaved_note(binary, *why),
        (Block::Binary(binary), None) => {
            dropped(&format!("beyond the {MAX_FILES} files of one result"), binary)
        }
        (Block::Link(link), _) => link_note(link, reader),
        (Block::Unsupported(block), _) => {
            let resource = block.object("resource").unwrap_or_default();
            let field = |key| (key, block.text(key).or_else(|| resource.text(key)).map(|it| label(&it)));
            let fields = listed(["type", "mimeType", "uri"].map(field));
            format!("[MCP content dropped: unsupported block ({fields})]")
        }
    }
}

/// The same for a person, who needs no advice about tools.
pub(crate) fn for_person(block: &Block, attachment: Option<&Result<Saved, NotSaved>>) -> String {
    match (block, attachment) {
        (Block::Binary(binary), Some(Ok(Saved { path, size }))) => {
            format!("[{} saved to {} ({size} bytes)]", noun(binary.kind), path.display())
        }
        _ => for_model(block, attachment, None),
    }
}

fn saved_note(binary: &Binary, Saved { path, size }: &Saved) -> String {
    let path = path.display();
    if binary.kind != Kind::Document {
        return format!("MEDIA:{path}");
    }
    let mime_type = label(binary.mime_type.as_deref().unwrap_or("unknown type"));
    format!("[MCP resource saved to {path} ({mime_type}, {size} bytes) — open it with a file tool]")
}

fn unsaved_note(binary: &Binary, why: NotSaved) -> String {
    let noun = noun(binary.kind);
    let could_not_be = |verb| {
        let what = binary.mime_type.as_deref().or(binary.uri.as_deref()).unwrap_or("unknown type");
        format!("[MCP {noun} could not be {verb}: {}]", label(what))
    };
    match why {
        NotSaved::TooLarge { size, is_estimate } => {
            let about = if is_estimate { "~" } else { "" };
            let uri = binary.uri.as_ref().map(|uri| format!(", uri={}", label(uri))).unwrap_or_default();
            format!("[MCP {noun} too large to cache: {about}{size} bytes{uri}]")
        }
        NotSaved::NotBase64 => could_not_be("decoded"),
        NotSaved::Unwritable => could_not_be("cached"),
        NotSaved::NotAnImage => dropped("not a PNG, JPEG, GIF, BMP or WebP image", binary),
    }
}

fn dropped(why: &str, binary: &Binary) -> String {
    let kind = match binary.kind {
        Kind::Image => "image",
        Kind::Audio => "audio",
        Kind::Document => "resource",
    };
    let (mime_type, uri) = (binary.mime_type.as_deref().map(label), binary.uri.as_deref().map(label));
    let fields = listed([("type", Some(kind.to_owned())), ("mimeType", mime_type), ("uri", uri)]);
    format!("[MCP content dropped: {why} ({fields})]")
}

fn link_note(link: &Object, reader: Option<&str>) -> String {
    let field = |key| (key, link.text(key).map(|it| label(&it)));
    // The URI goes back to the server, so it stays whole.
    let fields = listed([("uri", link.text("uri").map(Into::into)), field("name"), field("mimeType")]);
    let advice = reader.map(|reader| format!(" — fetch it with {reader}")).unwrap_or_default();
    format!("[MCP resource link: {fields}{advice}]")
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Image => "image",
        Kind::Audio => "audio resource",
        Kind::Document => "embedded resource",
    }
}

fn label(text: &str) -> String {
    one_line(&strip(&shorten(text, LONGEST_LABEL)))
}

fn listed(fields: [(&str, Option<String>); 3]) -> String {
    let present = fields.into_iter().filter_map(|(key, value)| {
        value.filter(|value| !value.is_empty()).map(|value| format!("{key}={value}"))
    });
    present.collect::<Vec<_>>().join(", ")
}
