//! A client's file as a flat list of its values.

use std::path::Path;
use std::rc::Rc;

use hermes_mcp::internal::config::edit::{self, Draft, EditError};
use serde_json::Value;

use super::places::Level;

/// One value. Each item of a list is one, and so is an empty list or mapping.
pub struct Setting {
    pub file: Rc<Path>,
    pub level: Level,
    pub keys: Vec<String>,
    pub text: String,
}

impl Setting {
    pub fn path(&self) -> Vec<&str> {
        self.keys.iter().map(String::as_str).collect()
    }

    /// The project that it is about, in a file that lists the user's projects.
    pub fn project(&self) -> Option<&str> {
        match &self.keys[..] {
            [first, project, ..] if first == "projects" && self.level == Level::User => Some(project),
            _ => None,
        }
    }
}

pub fn read(file: &Path, level: Level) -> Result<Vec<Setting>, EditError> {
    let content = match file.extension().is_some_and(|it| it == "md") {
        true => front_matter(&String::from_utf8_lossy(&edit::read(file)?.unwrap_or_default())),
        false => Draft::open(file)?.get(&[]).cloned().unwrap_or_default(),
    };
    let (file, mut settings) = (Rc::<Path>::from(file), Vec::new());
    flatten(&content, &mut Vec::new(), &mut |keys, text| {
        settings.push(Setting { file: file.clone(), level, keys: keys.to_vec(), text });
    });
    Ok(settings)
}

/// Clients take front matter that is not quite YAML, so such a one counts as a single value.
fn front_matter(text: &str) -> Value {
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    if lines.next().is_none_or(|first| first.trim() != "---") {
        return Value::Null;
    }
    let text = lines.take_while(|line| line.trim() != "---").collect::<Vec<_>>().join("\n");
    serde_yaml::from_str(&text).unwrap_or_else(|_| serde_json::json!({"front matter": text}))
}

fn flatten(value: &Value, keys: &mut Vec<String>, take: &mut impl FnMut(&[String], String)) {
    match value {
        Value::Null => {}
        Value::String(text) => take(keys, text.clone()),
        // Claude Code matches a command line as a whole.
        Value::Array(words) if keys.last().is_some_and(|key| key == "serverCommand") => {
            take(keys, words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "));
        }
        Value::Array(items) if !items.is_empty() => items.iter().for_each(|item| flatten(item, keys, take)),
        Value::Object(fields) if !fields.is_empty() => {
            // What a policy of Gemini CLI's does is beside the names that it is about.
            let depth = keys.len();
            keys.extend(value["decision"].as_str().filter(|_| *keys == ["rule"]).map(String::from));
            for (key, value) in fields {
                keys.push(key.clone());
                flatten(value, keys, take);
                keys.pop();
            }
            keys.truncate(depth);
        }
        Value::Array(_) | Value::Object(_) => take(keys, String::new()),
        Value::Bool(_) | Value::Number(_) => take(keys, value.to_string()),
    }
}
