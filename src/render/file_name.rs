//! What a saved image, sound or document is called.

use percent_encoding::percent_decode_str;

use super::invisible::strip_description;

const LONGEST_NAME: usize = 150;
const LONGEST_EXTENSION: usize = 12;

/// File systems allow 255 bytes, and a prefix and an id go in front.
const MAX_NAME_BYTES: usize = 230;

#[rustfmt::skip]
const EXTENSIONS: &[(&str, &str)] = &[
    ("application/gzip", ".gz"), ("application/json", ".json"), ("application/pdf", ".pdf"),
    ("application/xml", ".xml"), ("application/zip", ".zip"),
    ("application/vnd.openxmlformats-officedocument.presentationml.presentation", ".pptx"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", ".docx"),
    ("audio/aac", ".aac"), ("audio/aiff", ".aiff"), ("audio/flac", ".flac"), ("audio/mp3", ".mp3"),
    ("audio/mp4", ".m4a"), ("audio/mpeg", ".mp3"), ("audio/ogg", ".ogg"), ("audio/opus", ".opus"),
    ("audio/wav", ".wav"), ("audio/wave", ".wav"), ("audio/webm", ".webm"), ("audio/x-flac", ".flac"),
    ("audio/x-m4a", ".m4a"), ("audio/x-wav", ".wav"),
    ("image/bmp", ".bmp"), ("image/gif", ".gif"), ("image/jpeg", ".jpg"), ("image/jpg", ".jpg"),
    ("image/png", ".png"), ("image/svg+xml", ".svg"), ("image/webp", ".webp"),
    ("text/csv", ".csv"), ("text/html", ".html"), ("text/markdown", ".md"), ("text/plain", ".txt"),
    ("video/mp4", ".mp4"), ("video/webm", ".webm"),
];

/// The usual extension of a MIME type, with its dot.
pub(crate) fn extension(mime_type: Option<&str>) -> Option<&'static str> {
    let essence = mime_type?.split(';').next()?.trim();
    EXTENSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(essence)).map(|(_, extension)| *extension)
}

/// The MIME type that an image's first bytes call for.
pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let wanted = image_extension(bytes)?;
    EXTENSIONS.iter().find(|(_, extension)| *extension == wanted).map(|(mime_type, _)| *mime_type)
}

/// The extension that an image's first bytes call for. Labels are often wrong, and providers check.
pub(crate) fn image_extension(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(".png"),
        [0xff, 0xd8, 0xff, ..] => Some(".jpg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(".gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(".webp"),
        [b'B', b'M', ..] => Some(".bmp"),
        _ => None,
    }
}

/// The last segment of the URI's path, as a name that cannot lead out of its folder.
pub(crate) fn of_document(uri: Option<&str>, mime_type: Option<&str>) -> String {
    let uri = uri.and_then(|uri| uri.split(['?', '#']).next()).unwrap_or_default();
    let path = match uri.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_host, path)| path),
        None => uri.split_once(':').map_or(uri, |(_scheme, path)| path),
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    let segment = path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or_default();
    match strip_description(segment).replace(char::is_control, "").trim() {
        "" | "." | ".." => format!("resource{}", extension(mime_type).unwrap_or(".bin")),
        name => shortened(name),
    }
}

fn shortened(name: &str) -> String {
    let dot = name.rfind('.').filter(|&dot| name[dot..].chars().count() <= LONGEST_EXTENSION + 1);
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let stem = &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - extension.len())];
    stem.chars().take(LONGEST_NAME - extension.chars().count()).chain(extension.chars()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_named_by_its_uri_or_else_its_type() {
        for (uri, name) in [
            ("https://example.com/a/Q3%20report.pdf?sig=a/b#top", "Q3 report.pdf"),
            ("file:///a/..%2F..%2Fetc%2Fpasswd", "passwd"),
            (r"file:///C:\docs\a.txt", "a.txt"),
            ("urn:%20a%00b%0A%E2%80%AE", "ab"),
            ("file:///a/%2E%2E", "resource.pdf"),
            ("db://host", "resource.pdf"),
        ] {
            assert_eq!(of_document(Some(uri), Some("Application/PDF; v=1")), name);
        }
        assert_eq!(of_document(None, None), "resource.bin");
    }

    #[test]
    fn a_long_name_keeps_its_extension_and_fits_the_file_system() {
        assert_eq!(shortened(&format!("{}.tar", "a".repeat(200))), format!("{}.tar", "a".repeat(146)));
        assert_eq!(shortened(&format!("a.{}", "b".repeat(200))), format!("a.{}", "b".repeat(148)));
        assert_eq!(shortened(&format!("{}.tar", "語".repeat(140))), format!("{}.tar", "語".repeat(75)));
    }
}
