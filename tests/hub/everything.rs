//! The published `server-everything`, through the library.

use std::sync::{Arc, Mutex};

use hermes_mcp::{Caller, Decision, Sample};

use super::*;

#[tokio::test]
#[ignore = "needs Node; tests/interop/run installs the server and runs this"]
async fn its_richer_tools_work_through_the_library() {
    let (home, variable) = (Home::new(), |name| std::env::var(name).expect(name));
    let entry = json!({"command": variable("SERVER_EVERYTHING"), "env": {"PATH": variable("PATH")}});
    let hub = Hub::builder(configured(&home, [Entry::new("all", entry)]))
        .sampler(async |_| Ok(Sample::new("scripted", "Oslo")))
        .prompter(async |_| Ok(Decision::Submit([("name".into(), "Lyon".into())].into_iter().collect())))
        .start()
        .unwrap();
    soon(hub.discover()).await;
    let steps = Arc::new(Mutex::new(Vec::new()));
    let call = async |tool: &str, arguments: Value| {
        let steps = steps.clone();
        let caller = Caller::new().on_progress(move |progress| steps.lock().unwrap().push(progress.done));
        soon(hub.call_as(caller, &format!("mcp__all__{tool}"), arguments)).await.unwrap()
    };

    assert!(call("trigger_sampling_request", json!({"prompt": "A city?"})).await.text().contains("Oslo"));
    assert!(call("trigger_elicitation_request", json!({})).await.text().contains("Lyon"));

    let image = call("get_tiny_image", json!({})).await;
    let saved = image.saved_paths().next().unwrap();
    assert_eq!(&std::fs::read(saved).unwrap()[1..4], b"PNG");
    assert!(image.for_model().contains(&format!("MEDIA:{}", saved.display())));

    let links = call("get_resource_links", json!({"count": 2})).await.for_model();
    assert_eq!(links.matches("fetch it with mcp__all__read_resource").count(), 2, "{links}");

    call("trigger_long_running_operation", json!({"duration": 1, "steps": 4})).await;
    assert_eq!(*steps.lock().unwrap(), [1.0, 2.0, 3.0, 4.0]);
    hub.shutdown().await;
}
