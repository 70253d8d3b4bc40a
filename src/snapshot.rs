//! The snapshot file: all that a server offers, in a form that stays the same from run to run.
//!
//! Every later version must read this format. Add optional fields, and never rename one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use log::warn;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolspan_core::redact::Redactor;
use toolspan_core::text::{printable, printable_json};

use crate::client::{Fault, Session, weight};

const FORMAT: &str = "toolspan-snapshot";
const FORMAT_VERSION: u64 = 1;
/// How much of a file is searched for [`FORMAT`], to tell a snapshot from a recording.
const SNIFFED_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    format: String,
    format_version: u64,
    /// The MCP revision that the server spoke.
    pub protocol: String,
    pub capabilities: Value,
    pub instructions: Option<Entry>,
    pub tools: Entries,
    pub prompts: Entries,
    pub resources: Entries,
    pub resource_templates: Entries,
}

/// The entries by their name or URI.
pub type Entries = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub tokens: u64,
    /// What the server listed, with credentials masked.
    pub definition: Value,
}

impl Snapshot {
    /// `tools` is the server's listing.
    pub fn take(
        session: &mut Session,
        tools: Vec<Value>,
        redactor: &Redactor,
    ) -> Result<Self, Fault> {
        let mut introduction = session.introduction.clone();
        normalise(&mut introduction, redactor);
        let capabilities = introduction["capabilities"].clone();
        let mut list = |capability: &str, method, member, key| {
            let is_declared = !capabilities[capability].is_null();
            let listed = if is_declared { session.list(method, member)? } else { Vec::new() };
            Ok(entries(listed, key, redactor, |it| weight::of_text(&it.to_string()).count))
        };
        let instructions =
            |text: &str| Entry { tokens: weight::of_text(text).count, definition: text.into() };
        Ok(Self {
            format: FORMAT.into(),
            format_version: FORMAT_VERSION,
            instructions: introduction["instructions"].as_str().map(instructions),
            tools: entries(tools, "name", redactor, |tool| weight::of_tool(tool).count),
            prompts: list("prompts", "prompts/list", "prompts", "name")?,
            resources: list("resources", "resources/list", "resources", "uri")?,
            resource_templates: list(
                "resources",
                "resources/templates/list",
                "resourceTemplates",
                "uriTemplate",
            )?,
            protocol: session.revision.clone(),
            capabilities,
        })
    }

    pub fn tool_tokens(&self) -> u64 {
        self.tools.values().map(|tool| tool.tokens).fold(0, u64::saturating_add)
    }

    /// Whether the file is meant as a snapshot, even if it is damaged.
    pub fn is_at(path: &Path) -> bool {
        let mut head = Vec::new();
        // Reading from a pipe would use up its start.
        path.is_file()
            && File::open(path)
                .and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut head))
                .is_ok()
            && encoding_rs::UTF_8.decode(&head).0.contains(&format!("\"{FORMAT}\""))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = toolspan_store::files::read_text(path)?;
        Self::parse(&text).with_context(|| format!("cannot use {} as a snapshot", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "it is empty");
        let has_conflict = text.lines().any(|line| line.starts_with("<<<<<<<"));
        ensure!(!has_conflict, "it has the marks of a merge conflict");
        let mut json: Value = serde_json::from_str(text).context("it is not valid JSON")?;
        ensure!(
            json["format"] == FORMAT,
            "it lacks \"format\": \"{FORMAT}\"; write one with `toolspan snapshot --out FILE`"
        );
        normalise(&mut json, &Redactor::off());
        let version = json["format_version"]
            .as_u64()
            .context("its format_version is missing, or no number")?;
        ensure!(
            version <= FORMAT_VERSION,
            "it has format version {version}, and this toolspan reads up to {FORMAT_VERSION}; upgrade toolspan"
        );
        let snapshot: Self = serde_path_to_error::deserialize(json)
            .map_err(|error| anyhow::anyhow!("it is damaged: {}", printable(&error.to_string())))?;
        for (name, tool) in &snapshot.tools {
            ensure!(
                tool.definition.is_object(),
                "it is damaged: the definition of {} is no object",
                printable(name)
            );
        }
        Ok(snapshot)
    }

    pub fn to_json(&self) -> String {
        printable_json(&serde_json::to_string_pretty(self).expect("a snapshot is JSON"))
    }

    /// Replaces the file in one step, so that it is never left half written.
    pub fn write(&self, path: &Path) -> Result<()> {
        let replace = || -> Result<()> {
            // A link keeps pointing at the file.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let existing = fs::metadata(&path).ok();
            ensure!(
                existing.as_ref().is_none_or(fs::Metadata::is_file),
                "it is not a regular file"
            );
            let folder = path.parent().context("it is not a regular file")?;
            fs::create_dir_all(folder)?;
            // Unlike a temporary file's, these permissions follow the umask.
            let mut file =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            if let Some(existing) = existing {
                file.as_file().set_permissions(existing.permissions())?;
            }
            writeln!(file, "{}", self.to_json())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        replace().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn entries(
    listed: Vec<Value>,
    key: &str,
    redactor: &Redactor,
    weigh: fn(&Value) -> u64,
) -> Entries {
    let mut entries = Entries::new();
    for mut definition in listed {
        let tokens = weigh(&definition);
        normalise(&mut definition, redactor);
        let Some(name) = definition[key].as_str().map(String::from) else {
            warn!("the server lists an entry with no {key}, which is left out");
            continue;
        };
        if entries.insert(name.clone(), Entry { tokens, definition }).is_some() {
            warn!("the server lists {} twice, and only the last is kept", printable(&name));
        }
    }
    entries
}

/// Masks credentials, and writes `1.0` as `1`, as a formatter might.
fn normalise(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.text(text).into_owned(),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok());
            *number = whole.map_or(number.clone(), Into::into);
        }
        Value::Array(items) => {
            for item in items {
                normalise(item, redactor);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                normalise(member, redactor);
            }
        }
        _ => {}
    }
}
