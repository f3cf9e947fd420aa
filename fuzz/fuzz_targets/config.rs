//! Any config file, in any dialect: it loads or is refused, and the reasons can be shown.

#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use hermes_mcp::Config;

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = std::env::temp_dir().join(format!("hermes-mcp-fuzz-{}", std::process::id()));
    fs::create_dir_all(&home).unwrap();
    home
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    fs::write(HOME.join(".env"), input).unwrap();
    for name in ["config.yaml", "config.json", "config.toml"] {
        let file = HOME.join(name);
        fs::write(&file, input).unwrap();
        match Config::loader().home(&*HOME).environment([("HOME", &*HOME)]).file(file).load() {
            Ok(config) => assert!(config.warnings().iter().all(|warning| !warning.to_string().is_empty())),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});
