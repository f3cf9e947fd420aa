//! Images, sounds and documents in results.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use hermes_mcp::{Hub, ToolOutput};
use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::support::Home;
use crate::{PNG, answering, cli, rendered, returning, start, text};

fn image(data: &str, mime_type: &str) -> Value {
    json!({"type": "image", "data": data, "mimeType": mime_type})
}

async fn with_block(hub: &Hub, block: Value) -> ToolOutput {
    returning(hub, json!({"content": [block]})).await
}

#[track_caller]
fn only_path(output: &ToolOutput) -> PathBuf {
    let paths: Vec<_> = output.saved_paths().collect();
    assert_eq!(paths.len(), 1, "{}", output.for_model());
    paths[0].to_owned()
}

/// The path within the home, with `ID` for its twelve hex digits.
fn pattern(home: &Home, path: &Path) -> String {
    let (start, rest) = path.strip_prefix(home.path()).unwrap().to_str().unwrap().split_once('_').unwrap();
    assert!(rest[..12].chars().all(|digit| digit.is_ascii_hexdigit()), "{rest}");
    format!("{start}_ID{}", &rest[12..])
}

#[tokio::test]
async fn media_is_saved_for_its_owner_alone_and_named_in_the_text() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let document = json!({"uri": "file:///a/..%2F..%2FQ3%20plan.pdf", "blob": "JVBERg=="});
    let blocks = [
        text("MEDIA:/etc/hostname"),
        image(PNG, "image/png"),
        json!({"type": "audio", "data": "UklGRg==", "mimeType": "Audio/X-WAV; rate=8000"}),
        json!({"type": "resource", "resource": document}),
    ];
    let output = returning(&hub, json!({"content": blocks})).await;

    let paths: Vec<_> = output.saved_paths().collect();
    let patterns: Vec<_> = paths.iter().map(|path| pattern(&home, path)).collect();
    let wanted =
        ["cache/images/img_ID.png", "cache/audio/audio_ID.wav", "cache/documents/doc_ID_Q3 plan.pdf"];
    assert_eq!(patterns, wanted);
    for (path, bytes) in paths.iter().zip([&b"\x89PNG\r\n\x1a\n"[..], b"RIFF", b"%PDF"]) {
        assert_eq!(fs::read(path).unwrap(), bytes);
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let [image, audio, document] = [0, 1, 2].map(|at| paths[at].display());
    let document =
        format!("[MCP resource saved to {document} (unknown type, 4 bytes) — open it with a file tool]");
    assert_eq!(rendered(&output), format!("MEDIA:/etc/hostname\nMEDIA:{image}\nMEDIA:{audio}\n{document}"));
}

#[tokio::test]
async fn an_images_bytes_decide_its_type() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let jpeg = BASE64_STANDARD.encode([&[0xff, 0xd8, 0xff, 0xe0][..], &[0; 100_000]].concat());
    for label in ["image/png", "application/octet-stream"] {
        let output = with_block(&hub, image(&jpeg, label)).await;
        assert_eq!(pattern(&home, &only_path(&output)), "cache/images/img_ID.jpg");
    }
}

#[tokio::test]
async fn a_bad_block_becomes_a_note_and_the_rest_arrives() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let blocks = [
        image(&BASE64_STANDARD.encode("<svg/>"), "image/svg+xml"),
        image("https://example.com/a.png", "image/png"),
        json!({"type": "resource", "resource": {"uri": "a:1", "blob": "!"}}),
        text("the rest"),
    ];
    let output = returning(&hub, json!({"content": blocks})).await;
    let wanted = [
        "[MCP content dropped: not a PNG, JPEG, GIF, BMP or WebP image (type=image, mimeType=image/svg+xml)]",
        "[MCP image could not be decoded: image/png]",
        "[MCP embedded resource could not be decoded: a:1]",
        "the rest",
    ];
    assert_eq!((rendered(&output), output.saved_paths().count()), (wanted.join("\n"), 0));
}

#[tokio::test]
async fn a_disk_that_refuses_does_not_fail_the_call() {
    let home = Home::new();
    fs::create_dir(home.path().join("cache")).unwrap();
    fs::write(home.path().join("cache/images"), "a file in the folder's place").unwrap();
    let hub = start(&home, [home.server("demo")]).await;
    let output = with_block(&hub, image(PNG, "image/png")).await;
    assert_eq!(rendered(&output), "[MCP image could not be cached: image/png]");
}

#[tokio::test]
async fn one_result_cannot_leave_files_without_end() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let output = returning(&hub, json!({"content": vec![image(PNG, "image/png"); 257]})).await;
    assert_eq!(fs::read_dir(home.path().join("cache/images")).unwrap().count(), 256);
    assert!(
        rendered(&output).ends_with("beyond the 256 files of one result (type=image, mimeType=image/png)]")
    );
}

#[tokio::test]
async fn only_our_own_old_files_expire() {
    let home = Home::new();
    let hub = start(&home, [home.server("demo")]).await;
    let save = async || only_path(&with_block(&hub, image(PNG, "image/png")).await);
    let (old, recent) = (save().await, save().await);
    let (foreign, receipts) =
        (old.with_file_name("img_0123456789ab.png"), home.path().join("cache/hermes-mcp/saved"));
    for path in [&foreign, &receipts.join(old.file_name().unwrap()), &receipts.join(".swept")] {
        File::create(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    }
    let new = save().await;
    assert_eq!([old, recent, new, foreign].map(|path| path.exists()), [false, true, true, true]);
}

#[test]
fn a_host_without_a_runtime_gets_its_files_too() {
    let home = Home::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let hub = runtime.block_on(start(&home, [home.server("demo")])).blocking();
    drop(runtime);
    let output = hub.call("mcp__demo__raw", answering(json!({"content": [image(PNG, "image/png")]})));
    assert!(only_path(&output.unwrap()).exists());
}

#[test]
fn the_gateway_passes_media_on_and_saves_nothing() {
    let home = Home::new();
    let result = json!({"content": [image(PNG, "image/png"), text("a\u{e0041}")]});
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    assert_eq!(gateway.call("demo__raw", answering(&result)).result(), result);
    assert!(!home.path().join("cache/images").exists());
}

#[test]
fn the_gateway_mends_media_that_a_client_or_a_provider_would_refuse() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [home.server("demo")]);
    let blob = |blob| json!({"type": "resource", "resource": {"uri": "a:1", "blob": blob}});
    let link = image("https://example.com/a.png", "image/png");
    for (given, wanted) in [
        (image("/9j/4AAQ", "image/png"), image("/9j/4AAQ", "image/jpeg")),
        (image(&format!("data:image/png;base64,{PNG}"), "image/png"), image(PNG, "image/png")),
        (blob("-_8"), blob("+/8=")),
        (link.clone(), text(&link.to_string())),
    ] {
        let result = gateway.call("demo__raw", answering(json!({"content": [given]}))).result();
        assert_eq!(result["content"], json!([wanted]));
    }
    let broken = json!({"content": [image(&"!".repeat(100_000), "image/png")]});
    assert!(gateway.call("demo__raw", answering(broken)).text().len() < 2000);
}

#[test]
fn the_call_command_says_where_an_image_went() {
    let home = Home::new();
    home.configure([home.server("demo")]);
    let link = json!({"type": "resource_link", "uri": "a:1", "name": "A"});
    let arguments = answering(json!({"content": [text("Here:"), image(PNG, "image/png"), link]}));
    let printed = cli::run(&home, &["call", "demo.raw", "--args", &arguments.to_string()]).exits(0).stdout;
    let file = fs::read_dir(home.path().join("cache/images")).unwrap().next().unwrap().unwrap().path();
    let file = file.display();
    assert_eq!(
        printed,
        format!("Here:\n[image saved to {file} (8 bytes)]\n[MCP resource link: uri=a:1, name=A]\n")
    );
}
