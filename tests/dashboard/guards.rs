//! Who is let in.

use std::fs;

use super::*;

#[rustfmt::skip]
const PATHS: [&str; 22] = [
    "/", "/server", "/tool", "/image", "/calls", "/call", "/restart", "/enable", "/disable", "/turn-on", "/turn-off",
    "/approve", "/allow", "/deny", "/list", "/login", "/paste", "/try", "/answer", "/cancel", "/other", "/assets/../",
];

#[test]
fn nothing_but_an_asset_is_served_without_the_token() {
    let home = home_with(json!({}));
    let (dashboard, other) = (Dashboard::start(&home), Dashboard::start(&home));
    let (config, token) = (fs::read(home.config_file()).unwrap(), &dashboard.token);
    for given in [
        "",
        "&token=",
        &format!("&token={}", other.token),
        &format!("&token={}", &token[..42]),
        &format!("&token={token}a"),
    ] {
        for (path, method) in PATHS.iter().flat_map(|path| ["GET", "POST", "OPTIONS"].map(|it| (path, it))) {
            let page = dashboard.visit(method, &format!("{path}?server=demo&tool=echo{given}"), "");
            assert_eq!(page.status, 403, "{method} {path} {given}");
            assert!(!format!("{page:?}").contains(token) && !page.body.contains("demo"));
        }
    }
    assert_eq!((fs::read(home.config_file()).unwrap(), home.ledger("demo").starts().len()), (config, 0));
    let script = dashboard.visit("GET", "/assets/live.js", "");
    assert_eq!((script.status, script.body.contains(token)), (200, false));
}

#[test]
fn another_host_or_origin_is_refused_even_with_the_token() {
    let home = home_with(json!({}));
    let dashboard = Dashboard::start(&home);
    let (host, target) = (&dashboard.host, dashboard.with_token("/disable?server=demo"));
    let hosts =
        ["example.test", "127.0.0.1.example.test", "localhost.example.test:80", "example.test@localhost", ""];
    let origins = ["http://example.test", "null", "http://127.0.0.1:1", &format!("https://{host}")];
    let hosts = hosts.map(|name| format!("Host: {name}\r\nOrigin: http://{name}\r\n"));
    let origins = origins.map(|origin| format!("Host: {host}\r\nOrigin: {origin}\r\n"));
    for headers in hosts.iter().chain(&origins).chain([&String::new()]) {
        assert_eq!(dashboard.send("POST", &target, headers, "").status, 403, "{headers}");
        assert_eq!(dashboard.send("GET", &dashboard.with_token("/"), headers, "").status, 403, "{headers}");
    }
    assert_eq!(dashboard.get("/disable?server=demo").status, 404);
    assert!(!dashboard.get("/").text().contains("disabled"));

    let through_a_tunnel = "Host: localhost:9\r\nOrigin: http://localhost:9\r\n";
    assert_eq!(dashboard.send("POST", &target, through_a_tunnel, "").status, 303);
    dashboard.get("/").says(200, &["disabled"]);
}

#[test]
fn every_answer_has_the_policy_and_no_cookie() {
    let home = home_with(json!({}));
    let dashboard = Dashboard::start(&home);
    for page in [dashboard.get("/"), dashboard.get("/other"), dashboard.visit("GET", "/", "")] {
        let policy = page.header("content-security-policy").unwrap();
        assert_mentions(policy, &["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"]);
        assert!(!policy.contains("unsafe"));
        let others = ["referrer-policy", "cache-control", "set-cookie"].map(|name| page.header(name));
        assert_eq!(others, [Some("same-origin"), Some("no-store"), None]);
    }
}

#[test]
fn an_action_leads_only_to_a_screen_and_only_to_a_known_server() {
    let home = home_with(json!({}));
    let dashboard = Dashboard::start(&home);
    let host = format!("Host: {}\r\n", dashboard.host);
    for (back, start) in
        [("//example.test/%3Fa", "/?notice="), ("/calls%3Ftool=a%0D%0Ab", "/calls?tool=a%0D%0Ab&")]
    {
        let page = dashboard.send(
            "POST",
            &dashboard.with_token(&format!("/enable?server=demo&back={back}")),
            &host,
            "",
        );
        assert!(page.header("location").unwrap().starts_with(start), "{}", page.head);
    }
    dashboard
        .post(&format!("/try?server=http://{}/&tool=echo", dashboard.host), "")
        .says(404, &["no server"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_gets_the_link_through_a_private_file() {
    use std::os::unix::fs::PermissionsExt;

    let home = home_with(json!({}));
    let (opener, opened) = (home.scratch().join("xdg-open"), home.scratch().join("opened"));
    // Another process writes it, since a file that this one has open may be busy when it is run.
    let script =
        format!("printf '#!/bin/sh\\necho \"$@\" > {}\\n' > \"$0\" && chmod +x \"$0\"", opened.display());
    assert!(Command::new("sh").arg("-c").arg(script).arg(opener).status().unwrap().success());
    let mut dashboard = Dashboard::spawn(
        cli::command(&home, &["dashboard"]).env("DISPLAY", ":9").env("PATH", home.scratch()),
    );
    let line = wait_for("the browser", || fs::read_to_string(&opened).ok().filter(|it| it.ends_with('\n')));
    assert!(!line.contains(&dashboard.token));
    assert_eq!(fs::metadata(line.trim()).unwrap().permissions().mode() & 0o077, 0);
    assert_mentions(&fs::read_to_string(line.trim()).unwrap(), &[&dashboard.token]);

    support::process::signal(dashboard.process.0.id(), rustix::process::Signal::TERM);
    assert!(dashboard.process.wait().success() && !fs::exists(line.trim()).unwrap());
}
