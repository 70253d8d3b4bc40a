//! `toolspan replay` sends recorded tool calls again, and compares the answers.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use log::warn;
use serde_json::Value;
use toolspan_core::event::Outcome;
use toolspan_core::redact::Redactor;
use toolspan_core::text::counted;
use toolspan_store::feed::Feed;

use super::recorded::{self, RecordedCall};
use super::server::ServerArgs;
use crate::cli::format::FormatArgs;
use crate::cli::inputs::Selection;
use crate::cli::options::Folders;
use crate::cli::sources::Sources;
use crate::client::{Answer, Fault, Session, weight};
use crate::compare::replay::{Attempt, compare};
use crate::compare::{Comparison, Item, Level};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Send only the call whose span id begins with this
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    span: Option<String>,
    /// Also send calls to this tool, though the server does not list it as read-only; may be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Vec<String>,
    /// Compare the results' values too, and not only their shapes
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    server: ServerArgs,
}

struct Replayer<'a> {
    allowed: &'a [String],
    is_exact: bool,
    redactor: Redactor,
    is_server_gone: bool,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let mut server = args.server.check(recorded::CLIENT, folders, sources)?;
    let mut settings = args.selection.settings(folders)?;
    if args.span.is_some() {
        settings.since = args.selection.period.since;
    }
    let name = server.settings.header.server.clone();
    let tool = args.selection.tool.as_deref();
    let calls = recorded::read(Feed::open(settings)?, tool, args.span.as_deref(), &name)?;
    for tool in args.allow.iter().filter(|tool| !calls.iter().any(|call| call.tool == **tool)) {
        warn!("--allow {tool}: there is no recorded call to that tool");
    }

    let mut replayer = Replayer {
        allowed: &args.allow,
        is_exact: args.exact,
        redactor: server.settings.redactor.clone(),
        is_server_gone: false,
    };
    let items = server.session(|session| {
        let tools = session.tools()?;
        calls.iter().map(|call| replayer.replay(session, &tools, call)).collect()
    })?;
    let title =
        format!("{}, as recorded → as {name} answers now", counted(calls.len() as u64, "call"));
    let comparison = Comparison { command: "replay", title, has_before: true, items };
    let status = args.format.print(&comparison)?;
    ensure!(
        !comparison.items.iter().all(Item::is_skipped),
        "no call was sent, so nothing was checked"
    );
    Ok(status)
}

impl Replayer<'_> {
    fn replay(
        &mut self,
        session: &mut Session,
        tools: &[Value],
        call: &RecordedCall,
    ) -> Result<Item> {
        let mut item = Item::new("call", format!("{} {}", call.tool, call.span));
        let definitions: Vec<_> = tools.iter().filter(|tool| tool["name"] == call.tool).collect();
        let is_read_only = definitions.iter().all(|it| it["annotations"]["readOnlyHint"] == true);
        match (&call.arguments, definitions.first()) {
            (Err(reason), _) => item.note(Level::Skipped, *reason),
            (_, None) if call.attempt.outcome.is_failure() => {
                item.note(Level::Skipped, "it failed then, and the server does not list the tool");
            }
            (_, None) => item.note(Level::Failed, "the server no longer lists this tool"),
            _ if !is_read_only && !self.allowed.contains(&call.tool) => {
                let advice = format!("to send it, add --allow {}", call.tool);
                item.note(Level::Skipped, format!("the tool is not listed as read-only; {advice}"));
            }
            _ if self.is_server_gone => {
                item.note(Level::Skipped, "the server ended before this call")
            }
            (Ok(arguments), Some(tool)) => {
                let started = Instant::now();
                let answered = session.call(tool, arguments);
                let attempt =
                    self.attempt(&mut item, tool, answered, started.elapsed().as_secs_f64())?;
                compare(&mut item, &call.attempt, &attempt, self.is_exact);
            }
        }
        Ok(item)
    }

    /// Also notes what is wrong with the new answer in itself.
    fn attempt(
        &mut self,
        item: &mut Item,
        tool: &Value,
        answered: Result<Answer, Fault>,
        seconds: f64,
    ) -> Result<Attempt> {
        let fault = match answered {
            Ok(answer) => {
                if let Some(violation) = answer.violation(tool) {
                    item.note(Level::Failed, violation);
                }
                return Ok(Attempt {
                    outcome: answer.outcome(),
                    tokens: weight::of_result(answer.json()),
                    // The recorded answer is masked, and a comparison may end up in a pull request.
                    answer: Some(answer.masked(&self.redactor)),
                    seconds: Some(seconds),
                });
            }
            Err(fault) => fault,
        };
        self.is_server_gone = matches!(fault, Fault::Closed(_));
        item.note(Level::Failed, self.redactor.text(&fault.to_string()));
        let outcome = match fault {
            Fault::Interrupted => return Err(fault.into()),
            Fault::AskedForInput(_) => Outcome::InputRequired,
            Fault::Timeout(..) | Fault::Closed(_) | Fault::Unreachable(_) => Outcome::Unanswered,
            _ => Outcome::Error,
        };
        Ok(Attempt { outcome, answer: None, tokens: None, seconds: None })
    }
}
