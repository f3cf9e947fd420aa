//! A server's resources. Each type has the common fields, and the rest in `raw`.

use crate::protocol::json::{Json, Object};
use crate::render::media;

/// Something that a server lets its clients read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resource {
    /// What to read it by.
    pub uri: String,
    /// Its name, or else its URI.
    pub name: String,
    /// What it holds.
    pub description: Option<String>,
    /// Its MIME type.
    pub mime_type: Option<String>,
    /// The entry as the server listed it.
    pub raw: Json,
}

/// A family of resources.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceTemplate {
    /// The RFC 6570 template of their URIs.
    pub uri_template: String,
    /// Its name, or else its template.
    pub name: String,
    /// What they hold.
    pub description: Option<String>,
    /// Their MIME type.
    pub mime_type: Option<String>,
    /// The entry as the server listed it.
    pub raw: Json,
}

/// One part of a resource that was read: text or bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceContents {
    /// The URI of this part.
    pub uri: String,
    /// Its MIME type.
    pub mime_type: Option<String>,
    /// Its text, unless it is binary.
    pub text: Option<String>,
    /// The part as the server sent it.
    pub raw: Json,
}

impl Resource {
    pub(crate) fn read(raw: Json) -> Option<Self> {
        let entry = raw.to_object()?;
        let uri = field(&entry, "uri")?;
        Some(Self {
            name: field(&entry, "name").unwrap_or_else(|| uri.clone()),
            description: field(&entry, "description"),
            mime_type: field(&entry, "mimeType"),
            uri,
            raw,
        })
    }
}

impl ResourceTemplate {
    pub(crate) fn read(raw: Json) -> Option<Self> {
        let entry = raw.to_object()?;
        let uri_template = field(&entry, "uriTemplate")?;
        Some(Self {
            name: field(&entry, "name").unwrap_or_else(|| uri_template.clone()),
            description: field(&entry, "description"),
            mime_type: field(&entry, "mimeType"),
            uri_template,
            raw,
        })
    }
}

impl ResourceContents {
    /// Decodes its bytes. `None` for text, for bad base64, and beyond 50 MiB.
    pub fn blob(&self) -> Option<Vec<u8>> {
        media::decode(&self.raw.to_object()?.text("blob")?).ok()
    }

    pub(crate) fn read(raw: Json, asked_for: &str) -> Option<Self> {
        let part = raw.to_object()?;
        Some(Self {
            uri: field(&part, "uri").unwrap_or_else(|| asked_for.to_owned()),
            mime_type: field(&part, "mimeType"),
            text: part.text("text").map(Into::into),
            raw,
        })
    }
}

/// A string that is there and not empty.
pub(super) fn field(object: &Object, key: &str) -> Option<String> {
    object.text(key).filter(|text| !text.is_empty()).map(Into::into)
}

/// The items of the list under `key`.
pub(crate) fn items(result: &Json, key: &str) -> Vec<Json> {
    result.to_object().and_then(|result| result.get(key)?.to_array()).unwrap_or_default()
}
