//! `toolspan call` calls one tool, or lists them all.

use std::cmp::Reverse;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use log::warn;
use serde_json::{Map, Value, json};
use toolspan_core::event::{Event, Outcome, Problem};
use toolspan_core::text::{counted, duration, grouped, near_names, printable, printable_json};
use toolspan_core::tokens::Tokens;

use super::server::ServerArgs;
use crate::cli::options::Folders;
use crate::cli::output::print;
use crate::cli::sources::Sources;
use crate::client::{Answer, Fault, Session, arguments, weight};
use crate::report::table;

#[derive(clap::Args)]
pub struct Args {
    /// The tool to call [default: list the tools]
    #[arg(value_name = "TOOL")]
    tool: Option<String>,
    /// An argument. Its value takes its type from the tool's schema; arrays and objects are JSON
    #[arg(value_name = "NAME=VALUE")]
    pairs: Vec<String>,
    /// The arguments as a JSON object, sent as they are; NAME=VALUE overrides a member
    #[arg(long, value_name = "JSON", requires = "tool")]
    args: Option<String>,
    /// Print the result as the server sent it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

struct Called {
    answer: Answer,
    seconds: f64,
    argument_tokens: Tokens,
    /// How the result breaks the tool's output schema.
    violation: Option<String>,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let mut server = args.server.check("toolspan-call", folders, sources)?;
    let Some(name) = &args.tool else {
        let tools = server.session(|session| Ok(session.tools()?))?;
        print(if args.json { as_json(&json!({"tools": tools})) } else { listing(&tools) })?;
        server.note_findings(|_| true);
        return Ok(ExitCode::SUCCESS);
    };
    let whole = args.args.as_deref().map(parse_object).transpose()?.unwrap_or_default();
    let pairs = args.pairs.iter().map(|pair| parse_pair(pair)).collect::<Result<Vec<_>>>()?;
    let Called { answer, seconds, argument_tokens, violation } =
        server.session(|session| call(session, name, whole.clone(), &pairs))?;

    let outcome = answer.outcome();
    let span = server.events.iter().find_map(|event| match event {
        Event::Operation(call) if call.is_tool_call() => Some(call.opening.position.own.span),
        _ => None,
    });
    let [sent, received] = [argument_tokens, weight::of_result(answer.json()).unwrap_or_default()];
    let summary = format!(
        "{} in {}; {} in, {} out ({}){}",
        outcome.name(),
        duration(seconds),
        counted(sent.count, "token"),
        grouped(received.count),
        (sent + received).method.name(),
        span.map(|span| format!("; span {span}")).unwrap_or_default()
    );
    if args.json {
        print(as_json(answer.json()))?;
        warn!("{summary}");
    } else {
        print(format_args!("{}\n\n{summary}", shown(&answer)))?;
    }
    // The client has checked the result itself, which does not depend on the observer's load.
    server.note_findings(|problem| problem != Problem::InvalidResult);
    if let Some(violation) = &violation {
        warn!("schema_violation: {}", printable(violation));
    }
    let is_ok = outcome == Outcome::Ok && violation.is_none();
    Ok(if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn call(
    session: &mut Session,
    name: &str,
    mut arguments: Map<String, Value>,
    pairs: &[(&str, &str)],
) -> Result<Called> {
    let tools = session.tools()?;
    let tool =
        tools.iter().find(|tool| tool["name"] == name).ok_or_else(|| unknown(name, &tools))?;
    for (index, (name, text)) in pairs.iter().enumerate() {
        let is_repeated = pairs[..index].iter().any(|(earlier, _)| earlier == name);
        ensure!(!is_repeated, "{name} is given twice; write a list as JSON, as in {name}='[1, 2]'");
        arguments.insert((*name).into(), arguments::typed(&tool["inputSchema"], name, text)?);
    }
    let started = Instant::now();
    let answer = session.call(tool, &arguments)?;
    Ok(Called {
        seconds: started.elapsed().as_secs_f64(),
        argument_tokens: weight::of_text(&Value::Object(arguments).to_string()),
        violation: answer.violation(tool),
        answer,
    })
}

fn unknown(name: &str, tools: &[Value]) -> Fault {
    let near = near_names(name, tools.iter().filter_map(|tool| tool["name"].as_str()));
    let advice = match &near[..] {
        [] => "leave out the name to list its tools".into(),
        _ => format!("did you mean {}?", near.join(" or ")),
    };
    Fault::Other(printable(&format!("unknown tool: the server lists no {name}; {advice}")))
}

fn parse_object(text: &str) -> Result<Map<String, Value>> {
    match serde_json::from_str(text).context("--args is not valid JSON")? {
        Value::Object(members) => Ok(members),
        _ => bail!(r#"--args must be a JSON object, such as {{"city": "Oslo"}}"#),
    }
}

fn parse_pair(pair: &str) -> Result<(&str, &str)> {
    let parts = pair.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.with_context(|| format!("write `{pair}` as NAME=VALUE, or give JSON with --args"))
}

fn as_json(value: &Value) -> String {
    printable_json(&format!("{value:#}"))
}

fn shown(answer: &Answer) -> String {
    let json = answer.json();
    let blocks = json["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut parts: Vec<_> = blocks.iter().map(block).collect();
    if let Answer::Error(_) = answer {
        parts.push(format!("error {}: {}", json["code"], answer.error_text().unwrap_or_default()));
    }
    let structured = json.get("structuredContent").or(json.get("data"));
    if let Some(structured) = structured.filter(|it| !parts.iter().any(|text| repeats(text, it))) {
        parts.push(as_json(structured));
    }
    let text = if parts.is_empty() { "(no content)".into() } else { parts.join("\n") };
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// SDKs send structured content as text too. Some wrap a plain value in an object with one member.
fn repeats(text: &str, structured: &Value) -> bool {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let wrapped =
        structured.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    [structured].into_iter().chain(wrapped).any(|it| it == text || Some(it) == parsed.as_ref())
}

fn block(block: &Value) -> String {
    let holder = block.get("resource").unwrap_or(block);
    if let Some(text) = holder["text"].as_str() {
        return text.into();
    }
    let facts = [&block["type"], &holder["uri"], &holder["mimeType"]].map(Value::as_str);
    format!("[{}]", facts.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

fn listing(tools: &[Value]) -> String {
    if tools.is_empty() {
        return "The server lists no tools.".into();
    }
    let mut weighed: Vec<_> = tools.iter().map(|tool| (tool, weight::of_tool(tool))).collect();
    weighed.sort_by_key(|(_, tokens)| Reverse(tokens.count));
    let total: Tokens = weighed.iter().map(|(_, tokens)| *tokens).sum();
    let row = |(tool, tokens): (&Value, Tokens)| {
        let text = |key| tool[key].as_str().unwrap_or_default();
        let is_read_only = tool["annotations"]["readOnlyHint"] == true;
        vec![
            text("name").into(),
            grouped(tokens.count),
            if is_read_only { "yes" } else { "no" }.into(),
            argument_names(&tool["inputSchema"]),
            text("description").trim().lines().next().unwrap_or_default().into(),
        ]
    };
    let headings = ["TOOL ", "TOKENS", "READ-ONLY ", "ARGUMENTS ", "DESCRIPTION "];
    format!(
        "{}\n\n{}, {} of definitions ({})",
        table(&headings, weighed.into_iter().map(row)),
        counted(tools.len() as u64, "tool"),
        counted(total.count, "token"),
        total.method.name()
    )
}

/// The required arguments come first, and the others are in brackets.
fn argument_names(schema: &Value) -> String {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut names: Vec<_> = required.map(String::from).collect();
    let declared = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let optional: Vec<_> = declared.filter(|name| !names.contains(name)).collect();
    names.extend(optional.iter().map(|name| format!("[{name}]")));
    names.join(" ")
}
