//! Compares two snapshots of a server's surface.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toolspan_core::text::{counted, grouped};

use super::model::{Amount, Item, Level};
use super::schema::{self, Role};
use super::shape::quoted;
use crate::snapshot::{Entries, Entry, Snapshot};

/// Each hint, with the value that promises more to a host. Its default is the other value.
const HINTS: [(&str, bool); 4] = [
    ("readOnlyHint", true),
    ("destructiveHint", false),
    ("idempotentHint", true),
    ("openWorldHint", false),
];

/// Gives an item for every tool, and for everything else that the server offers.
pub fn changes(old: &Snapshot, new: &Snapshot) -> Vec<Item> {
    let mut items = entries("tool", &old.tools, &new.tools);
    let mut total = Item::new("all tools", "");
    let tokens = |snapshot: &Snapshot| Some(Amount::exact_tokens(snapshot.tool_tokens()));
    total.figure("definition_tokens", [old, new].map(tokens));
    items.push(total);
    items.extend(entries("prompt", &old.prompts, &new.prompts));
    items.extend(entries("resource", &old.resources, &new.resources));
    items.extend(entries("resource template", &old.resource_templates, &new.resource_templates));
    items.extend(instructions(old.instructions.as_ref(), new.instructions.as_ref()));
    items.push(server(old, new));
    items
}

pub fn within_budget(snapshot: &Snapshot, budget: u64) -> Item {
    let mut item = Item::new("check", "--max-definition-tokens");
    let largest = snapshot.tools.iter().max_by_key(|(_, tool)| tool.tokens);
    if let Some((name, tool)) = largest
        && snapshot.tool_tokens() > budget
    {
        let (total, budget) = (counted(snapshot.tool_tokens(), "token"), grouped(budget));
        let largest = format!("the largest is {name}, with {}", grouped(tool.tokens));
        item.note(
            Level::Failed,
            format!("the tools take {total}, over the budget of {budget}; {largest}"),
        );
    }
    item
}

/// Checks the tools' names as two starts of the server listed them.
pub fn stable_order(first: &[String], second: &[String]) -> Item {
    let mut item = Item::new("check", "order of tools");
    let advice = "which breaks prompt caches; list the same tools in a fixed order";
    if let Some(index) =
        (0..first.len().max(second.len())).find(|&at| first.get(at) != second.get(at))
    {
        let [first, second] = [first, second].map(|it| it.get(index).map_or("nothing", |it| it));
        let example = format!("{first}, then {second}, in place {}", index + 1);
        item.note(
            Level::Failed,
            format!("the order differs between two starts ({example}), {advice}"),
        );
    }
    item
}

fn entries(kind: &'static str, old: &Entries, new: &Entries) -> Vec<Item> {
    let item = |name: &String| {
        let mut item = Item::new(kind, name);
        let pair = [old.get(name), new.get(name)];
        match pair {
            [Some(old), Some(new)] => definitions(&mut item, &old.definition, &new.definition),
            [Some(_), None] => item.note(Level::Breaking, "was removed"),
            [None, _] => item.note(Level::Changed, "is new"),
        }
        // A server may have thousands of resources, so only those that changed get a row.
        if kind == "tool" || !item.notes.is_empty() {
            item.figure("definition_tokens", pair.map(tokens));
        }
        item
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().map(item).collect()
}

fn tokens(entry: Option<&Entry>) -> Option<Amount> {
    Some(Amount::exact_tokens(entry?.tokens))
}

fn definitions(item: &mut Item, old: &Value, new: &Value) {
    for key in changed_keys(old, new) {
        let (old, new) = (&old[key], &new[key]);
        let mut schemas = |role, old, new| {
            for (level, text) in schema::changes(role, old, new) {
                item.note(level, text);
            }
        };
        match key {
            "inputSchema" => schemas(Role::Input, old, new),
            "outputSchema" if old.is_null() => item.note(Level::Changed, "has a new outputSchema"),
            "outputSchema" if new.is_null() => item.note(Level::Breaking, "lost its outputSchema"),
            "outputSchema" => schemas(Role::Output, old, new),
            "arguments" => schemas(Role::Input, &prompt_schema(old), &prompt_schema(new)),
            "annotations" if item.kind == "tool" => annotations(item, old, new),
            "execution" if new["taskSupport"] == "required" && old["taskSupport"] != "required" => {
                item.note(Level::Breaking, "can now be called only as a task");
            }
            "mimeType" => {
                let text = format!("changed mimeType from {} to {}", quoted(old), quoted(new));
                item.note(Level::breaking_if(!old.is_null()), text);
            }
            _ => item.note(Level::Changed, format!("changed its {key}")),
        }
    }
}

fn changed_keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    let members = [old, new].into_iter().filter_map(Value::as_object).flatten();
    members.map(|(key, _)| key.as_str()).filter(|key| old[key] != new[key]).collect()
}

/// Writes a prompt's list of arguments as a schema, so that the same rules apply.
fn prompt_schema(arguments: &Value) -> Value {
    let arguments = || arguments.as_array().into_iter().flatten();
    let property = |argument: &Value| {
        let schema = serde_json::json!({"description": argument["description"]});
        Some((argument["name"].as_str()?.to_owned(), schema))
    };
    let properties: BTreeMap<_, _> = arguments().filter_map(property).collect();
    let required = arguments().filter(|argument| argument["required"] == true);
    let required: Vec<_> = required.map(|argument| &argument["name"]).collect();
    serde_json::json!({"properties": properties, "required": required})
}

fn annotations(item: &mut Item, old: &Value, new: &Value) {
    for key in changed_keys(old, new) {
        let Some(&(_, promising)) = HINTS.iter().find(|(hint, _)| *hint == key) else {
            item.note(Level::Changed, format!("changed the annotation {key}"));
            continue;
        };
        // A tool that only reads destroys nothing, and can be repeated.
        let is_implied =
            matches!(key, "destructiveHint" | "idempotentHint") && new["readOnlyHint"] == true;
        let is_weaker = old[key] == promising && !is_implied;
        let [old, new] =
            [&old[key], &new[key]].map(|it| if it.is_null() { "unset".into() } else { quoted(it) });
        let verb = if is_weaker { "weakened" } else { "changed" };
        item.note(Level::breaking_if(is_weaker), format!("{verb} {key} from {old} to {new}"));
    }
}

fn instructions(old: Option<&Entry>, new: Option<&Entry>) -> Option<Item> {
    old.or(new)?;
    let mut item = Item::new("instructions", "");
    item.figure("definition_tokens", [old, new].map(tokens));
    if old.map(|entry| &entry.definition) != new.map(|entry| &entry.definition) {
        item.note(Level::Changed, "changed");
    }
    Some(item)
}

fn server(old: &Snapshot, new: &Snapshot) -> Item {
    let mut item = Item::new("server", "");
    // Capabilities come and go with the revision, whatever the server's author does.
    let is_same_revision = old.protocol == new.protocol;
    if !is_same_revision {
        item.note(Level::Changed, format!("spoke MCP {}, and now {}", old.protocol, new.protocol));
    }
    let [had, has] = [old, new].map(|snapshot| capabilities(&snapshot.capabilities));
    for lost in had.difference(&has) {
        item.note(Level::breaking_if(is_same_revision), format!("lost the capability {lost}"));
    }
    for gained in has.difference(&had) {
        item.note(Level::Changed, format!("has the new capability {gained}"));
    }
    item
}

/// The names of what is declared, such as `tools` and `tools.listChanged`.
fn capabilities(declared: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (name, value) in declared.as_object().into_iter().flatten() {
        let inner = capabilities(value);
        let is_only_a_holder = matches!(&name[..], "experimental" | "extensions");
        if !matches!(value, Value::Null | Value::Bool(false)) && !is_only_a_holder {
            names.insert(name.clone());
        }
        names.extend(inner.iter().map(|inner| format!("{name}.{inner}")));
    }
    names
}
