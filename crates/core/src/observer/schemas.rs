//! Remembers the schemas that a server lists, and checks tool calls against them.
//!
//! This is the observer's job because records hold no content. When in doubt about which schema
//! applies, it checks nothing.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::budget::Budget;
use crate::ids::ExchangeId;
use crate::record::Violation;
use crate::record::message::{Message, Side};
use crate::schema::{MAX_PATTERNS, MAX_SCHEMA_BYTES, Schema, Work};
use crate::wire::json::{Json, Object};
use crate::wire::jsonrpc::{MessageKind, RequestId};

/// The most sessions, and the most bytes of schemas, that are remembered. The oldest session goes first.
const MAX_SESSIONS: usize = 256;
const MAX_LISTED_BYTES: usize = 8 << 20;
/// The most compiled schemas that are kept. The one that was compiled first goes first.
const MAX_COMPILED: usize = 64;
/// The most calls whose results are awaited. The oldest goes first.
const MAX_AWAITED: usize = 1024;
/// Compiling a schema is charged at this many times its length, and this much for each pattern.
const COMPILING_FACTOR: usize = 32;
const PATTERN_COST: usize = 32 << 10;

#[derive(Default)]
pub struct Schemas {
    sessions: VecDeque<Listed>,
    /// Each call in flight whose tool has an output schema, with that schema.
    awaited: VecDeque<(CallKey, Arc<str>)>,
    compiled: VecDeque<(Arc<str>, Option<Schema>)>,
    budget: Budget,
    /// The time of the frame that is being read. Under load there is none, and nothing is checked.
    pub checks_at: Option<Timestamp>,
}

/// One session's tools. A server may give each session its own.
struct Listed {
    session: Option<Arc<str>>,
    tools: BTreeMap<String, ToolSchemas>,
    bytes: usize,
}

#[derive(Clone)]
struct ToolSchemas {
    input: Option<Arc<str>>,
    output: Option<Arc<str>>,
}

#[derive(PartialEq)]
struct CallKey {
    session: Option<Arc<str>>,
    exchange: Option<ExchangeId>,
    id: RequestId,
}

impl Schemas {
    /// Learns from a message whose members are `members`, and gives the rule that it breaks.
    pub fn check(&mut self, message: &Message, members: &Object) -> Option<Violation> {
        match (message.from, message.kind) {
            (Side::Client, MessageKind::Request) => self.request(message, members),
            (Side::Server, MessageKind::Result | MessageKind::Error) => {
                self.response(message, members)
            }
            _ if message.method() == "notifications/tools/list_changed" => {
                self.forget(&message.session);
                None
            }
            _ => None,
        }
    }

    fn request(&mut self, request: &Message, members: &Object) -> Option<Violation> {
        // If the new listing is not read, the old one must not outlive it.
        if request.first_page {
            self.forget(&request.session);
        }
        let key = CallKey::of(request)?;
        self.awaited.retain(|(awaited, _)| *awaited != key);
        let listed = self.sessions.iter().find(|listed| listed.session == request.session)?;
        let ToolSchemas { input, output } = listed.tools.get(request.tool.as_ref()?)?.clone();
        if let Some(output) = output {
            push_within(&mut self.awaited, MAX_AWAITED, (key, output));
        }
        self.run(input?, |schema, work| {
            schema.check(members.object("params").get("arguments").map_or("{}", Json::text), work)
        })
    }

    fn response(&mut self, response: &Message, members: &Object) -> Option<Violation> {
        if response.tools.is_some() {
            self.learn(&response.session, &members.object("result"));
        }
        let key = CallKey::of(response)?;
        let index = self.awaited.iter().position(|(awaited, _)| *awaited == key)?;
        let (_, output) = self.awaited.remove(index)?;
        self.run(output, |schema, work| {
            schema.check_result(&members.get("result")?.object()?, work)
        })
    }

    fn learn(&mut self, session: &Option<Arc<str>>, result: &Object) {
        let mut listed = self.forget(session).unwrap_or_else(|| Listed {
            session: session.clone(),
            tools: BTreeMap::new(),
            bytes: 0,
        });
        for tool in result.array("tools").into_iter().filter_map(Json::object) {
            let Some(name) = tool.string("name") else { continue };
            let [input, output] = ["inputSchema", "outputSchema"].map(|key| {
                let text = tool.get(key)?.text();
                (text.len() <= MAX_SCHEMA_BYTES).then(|| Arc::<str>::from(text))
            });
            listed.bytes += name.len() + size_of::<(String, ToolSchemas)>();
            listed.bytes += input.iter().chain(&output).map(|text| text.len()).sum::<usize>();
            listed.tools.insert(name.into(), ToolSchemas { input, output });
        }
        push_within(&mut self.sessions, MAX_SESSIONS, listed);
        while self.sessions.iter().map(|listed| listed.bytes).sum::<usize>() > MAX_LISTED_BYTES {
            self.sessions.pop_front();
        }
    }

    fn forget(&mut self, session: &Option<Arc<str>>) -> Option<Listed> {
        let index = self.sessions.iter().position(|listed| listed.session == *session)?;
        self.sessions.remove(index)
    }

    /// Runs `check` with the compiled schema, if there is time for that.
    fn run(
        &mut self,
        text: Arc<str>,
        check: impl FnOnce(&Schema, &mut Work) -> Option<Violation>,
    ) -> Option<Violation> {
        if self.budget.allowance(self.checks_at?) == 0 {
            return None;
        }
        if !self.compiled.iter().any(|(known, _)| *known == text) {
            self.compile(text.clone());
        }
        let (_, schema) = self.compiled.iter().find(|(known, _)| *known == text)?;
        let mut work = Work::default();
        let violation = check(schema.as_ref()?, &mut work);
        self.budget.spend(work.0);
        violation
    }

    fn compile(&mut self, text: Arc<str>) {
        let patterns =
            |(_, schema): &(_, Option<Schema>)| schema.as_ref().map_or(0, |it| it.patterns);
        let entry = (text.clone(), Schema::compile(&text));
        self.budget.spend(text.len() * COMPILING_FACTOR + patterns(&entry) * PATTERN_COST);
        push_within(&mut self.compiled, MAX_COMPILED, entry);
        while self.compiled.iter().map(patterns).sum::<usize>() > MAX_PATTERNS {
            self.compiled.pop_front();
        }
    }
}

impl CallKey {
    fn of(message: &Message) -> Option<Self> {
        let exchange = if message.has_one_client() { None } else { message.exchange() };
        Some(Self { session: message.session.clone(), exchange, id: message.id.clone()? })
    }
}

fn push_within<T>(queue: &mut VecDeque<T>, limit: usize, item: T) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}
