//! How much is kept.

use super::*;

const DAY: i64 = 24 * 3600 * 1000;

#[test]
fn what_is_too_old_goes_with_its_contents() {
    for (settings, kept) in [(json!({}), json!([2, 3])), (json!({"history_max_age": "2d"}), json!([3]))] {
        let home = home_with(json!({"history": "full"}));
        echo_and_leave(&home, 3);
        database(&home)
            .execute(
                "UPDATE calls SET time = time - ? * (CASE id WHEN 1 THEN 31 WHEN 2 THEN 29 ELSE 1 END)",
                [DAY],
            )
            .unwrap();
        home.configure_with([home.server("demo")], settings);
        echo_and_leave(&home, 0);
        assert_eq!(column(&history(&home, &[]), "id"), kept);
        let contents: i64 =
            database(&home).query_row("SELECT count(*) FROM contents", [], |row| row.get(0)).unwrap();
        assert_eq!(contents as usize, kept.as_array().unwrap().len());
    }
}

#[test]
fn the_file_stays_within_its_size_and_keeps_the_newest() {
    let home = home_with(json!({"history": "full"}));
    let fill = |last: i64| {
        let mut gateway = Gateway::start(&home);
        (0..100).for_each(|_| _ = gateway.call("demo__echo", json!({"text": "x".repeat(10_000)})));
        wait_for("the last record", || history(&home, &["-n", "1"]).pop().filter(|it| it["id"] == last));
        gateway.close();
        folder(&home).join("history.db").metadata().unwrap().len()
    };
    assert!(fill(100) > 2_000_000);
    cli::run(&home, &["history", "clear"]).exits(0);
    home.configure_with([home.server("demo")], json!({"history": "full", "history_max_size": "512KiB"}));
    assert!(fill(200) <= 512 << 10);
    let kept = history(&home, &[]);
    assert!(kept.len() > 15 && kept.last().unwrap()["id"] == 200, "{}", kept.len());
}

#[test]
fn a_limit_without_its_unit_is_refused_and_deletes_nothing() {
    let home = home_with(json!({"history_max_age": 30, "history_max_size": 256, "history": "everything"}));
    let warnings = cli::run(&home, &["list"]).stderr;
    cli::assert_mentions(&warnings, &["such as `30d`", "such as `256MiB`", "`calls`, `full` or `off`"]);
    echo_and_leave(&home, 1);
    database(&home).execute("UPDATE calls SET time = time - ?", [DAY]).unwrap();
    echo_and_leave(&home, 1);
    assert_eq!(history(&home, &[]).len(), 2);
}

#[test]
fn another_configs_limits_and_a_filtered_clear_delete_nothing() {
    let home = home_with(json!({}));
    echo_and_leave(&home, 1);
    database(&home).execute("UPDATE calls SET time = time - ?", [DAY]).unwrap();
    let (other, servers) = (home.scratch().join("other.yaml"), json!({"demo": home.server("demo").value}));
    std::fs::write(
        &other,
        json!({"mcp_servers": servers, "hermes_mcp": {"history_max_age": "1s"}}).to_string(),
    )
    .unwrap();
    cli::run(&home, &["call", "demo.pid", "--config", other.to_str().unwrap()]).exits(0);
    cli::run(&home, &["history", "--server", "other", "clear"]).exits(2);
    assert_eq!(history(&home, &[]).len(), 2);

    cli::run(&home, &["history", "clear"]).exits(0);
    assert!(history(&home, &[]).is_empty() && cli::run(&home, &["stats"]).stdout.contains("never called"));
}
