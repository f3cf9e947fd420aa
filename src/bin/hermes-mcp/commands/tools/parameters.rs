//! One tool in full, for a person who is about to call it.

use std::io;

use hermes_mcp::Tool;
use serde_json::Value;

use crate::support::schema::types_of;
use crate::terminal::output;
use crate::terminal::table::Table;

pub fn print(tool: &Tool) -> io::Result<()> {
    let read_only = if tool.is_read_only() { " (read-only)" } else { "" };
    output::line(&format!("{}.{}{read_only}", tool.server(), tool.raw_name()))?;
    tool.description().trim().lines().try_for_each(|line| output::line(format!("  {line}").trim_end()))?;

    let schema: Value = tool.input_schema().deserialize().unwrap_or_default();
    let properties = schema["properties"].as_object().filter(|properties| !properties.is_empty());
    let Some(properties) = properties else { return output::line("\nIt names no parameters.") };
    let mut table = Table::default();
    table.add(["PARAMETER", "TYPE", "REQUIRED", "DESCRIPTION"]);
    for (name, property) in properties {
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let types = Some(types_of(property, &schema).join(" or ")).filter(|types| !types.is_empty());
        let remarks = [
            property["description"].as_str().map(String::from),
            property.get("enum").map(|choices| format!("One of {choices}.")),
            property.get("default").map(|default| format!("Default: {default}.")),
        ];
        let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join(" ");
        table.add([
            name.as_str(),
            types.as_deref().unwrap_or("any"),
            if is_required { "yes" } else { "no" },
            &remarks,
        ]);
    }
    output::line("")?;
    table.lines_within(usize::MAX).iter().try_for_each(|line| output::line(line))
}
