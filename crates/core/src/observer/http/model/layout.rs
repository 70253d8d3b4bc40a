//! Adds up the outlines of a request's parts into its layout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::facts::outline::{Definition, Outline};
use crate::ids::{Digest, Key};
use crate::record::layout::{Layout, Measured, ToolGroup};
use crate::record::model::ModelRequest;
use crate::wire::model::{Prompt, cache};

/// The most servers, and the most tools with results, that a layout names. Further servers count as the
/// host's, and further results as conversation.
const MAX_NAMED: usize = 256;

pub struct Outlines {
    pub instructions: Outline,
    pub tools: Vec<Arc<Outline>>,
    pub messages: Vec<Arc<Outline>>,
}

impl Outlines {
    pub fn hash_of_first(&self, count: usize) -> Digest {
        hash_of(self.messages[..count].iter().map(|message| &message.hash))
    }

    /// The index of the first of the model's messages that come just before `end`.
    pub fn start_of_output_before(&self, end: usize) -> usize {
        self.messages[..end]
            .iter()
            .rposition(|message| !message.is_from_model())
            .map_or(0, |at| at + 1)
    }

    pub fn start_of_last_output(&self) -> usize {
        let last = self.messages.iter().rposition(|message| message.is_from_model());
        last.map_or(0, |at| self.start_of_output_before(at))
    }

    pub fn layout(&self, request: &ModelRequest, prompt: &Prompt, key: &Key) -> Layout {
        let first_output = self.messages.iter().position(|message| message.is_from_model());
        let opening = &self.messages[..first_output.unwrap_or(self.messages.len())];
        let is_first = first_output.is_none() && request.previous_response.is_none();
        let is_system =
            |message: &&Arc<Outline>| message.role == "system" && message.definitions.is_empty();
        let system_tokens: u64 =
            self.messages.iter().filter(is_system).map(|message| message.tokens).sum();
        let all_tokens: u64 = self.messages.iter().map(|message| message.tokens).sum();
        let (results, unnamed_tokens) = self.results();
        Layout {
            thread: thread_of(request, opening, key),
            is_first,
            task: if is_first {
                opening.iter().rev().find_map(|message| message.last_text)
            } else {
                None
            },
            answered: self.hash_of_first(self.start_of_last_output()),
            settings: key.derive(&[cache::settings(&prompt.members).as_bytes()]),
            cache_seconds: cache::lifetime(&prompt.members, prompt.history.last().copied()),
            tools: self.tool_groups(),
            instructions: Measured {
                hash: self.instructions.hash,
                tokens: self.instructions.tokens,
            },
            system_messages: Measured {
                hash: hash_of(opening.iter().filter(is_system).map(|message| &message.hash)),
                tokens: system_tokens,
            },
            results,
            conversation_tokens: all_tokens - system_tokens + unnamed_tokens,
        }
    }

    /// Gives the size of each tool's results, and of those whose tool is unknown.
    fn results(&self) -> (BTreeMap<String, u64>, u64) {
        let (mut names, mut by_tool, mut unnamed) =
            (HashMap::new(), BTreeMap::<&String, u64>::new(), 0);
        for message in &self.messages {
            names.extend(message.calls.iter().map(|(id, name)| (id, name)));
            for result in &message.results {
                match result
                    .id
                    .as_ref()
                    .and_then(|id| names.get(id).copied())
                    .or(result.name.as_ref())
                {
                    Some(name) if by_tool.len() < MAX_NAMED || by_tool.contains_key(name) => {
                        *by_tool.entry(name).or_default() += result.tokens;
                    }
                    _ => unnamed += result.tokens,
                }
            }
        }
        (by_tool.into_iter().map(|(name, tokens)| (name.clone(), tokens)).collect(), unnamed)
    }

    /// The groups are in the order in which their first tools were sent.
    fn tool_groups(&self) -> Vec<ToolGroup> {
        let all = || {
            self.tools
                .iter()
                .chain(&self.messages)
                .map(|outline| &**outline)
                .chain([&self.instructions])
        };
        let loaded: HashSet<_> = self.messages.iter().flat_map(|message| &message.loads).collect();
        let mut groups = Groups::default();
        for tool in all().flat_map(|outline| &outline.definitions) {
            if !tool.is_deferred || loaded.contains(&tool.name) {
                let group = groups.of(tool.server.as_deref());
                group.tokens += tool.tokens;
                group.in_prefix.extend((!tool.is_deferred).then_some(tool));
            }
        }
        for (server, tokens) in all().flat_map(|outline| &outline.server_instructions) {
            groups.of(Some(server)).tokens += tokens;
        }
        groups.0.into_iter().map(Group::finish).collect()
    }
}

#[derive(Default)]
struct Groups<'a>(Vec<Group<'a>>);

struct Group<'a> {
    server: Option<&'a str>,
    tokens: u64,
    in_prefix: Vec<&'a Definition>,
}

impl<'a> Groups<'a> {
    fn of(&mut self, server: Option<&'a str>) -> &mut Group<'a> {
        match self.0.iter().rposition(|group| group.server == server) {
            Some(at) => &mut self.0[at],
            None if self.0.len() >= MAX_NAMED && server.is_some() => self.of(None),
            None => self.0.push_mut(Group { server, tokens: 0, in_prefix: Vec::new() }),
        }
    }
}

impl Group<'_> {
    fn finish(mut self) -> ToolGroup {
        let order = hash_of(self.in_prefix.iter().map(|tool| &tool.hash));
        self.in_prefix.sort_by_key(|tool| &tool.name);
        ToolGroup {
            server: self.server.map(Into::into),
            count: self.in_prefix.len() as u64,
            tokens: self.tokens,
            names: Digest::of(
                &self.in_prefix.iter().map(|tool| tool.name.as_bytes()).collect::<Vec<_>>(),
            ),
            contents: hash_of(self.in_prefix.iter().map(|tool| &tool.hash)),
            order,
        }
    }
}

/// Without the host's ids, a thread is known by the user's first message. A call that routes a prompt may
/// repeat that message, but it offers no tools.
fn thread_of(request: &ModelRequest, opening: &[Arc<Outline>], key: &Key) -> Digest {
    let is_aside = request.is_side_call() && !request.compaction;
    match &request.conversation {
        Some(id) => key.derive(&[
            id.as_bytes(),
            request.sub_agent.as_deref().unwrap_or_default().as_bytes(),
            &[is_aside.into()],
        ]),
        None => {
            let first = opening
                .iter()
                .find(|message| message.role == "user")
                .map_or(Digest::ZERO, |it| it.hash);
            key.derive(&[&first.0, &[request.offers_no_tools.into()]])
        }
    }
}

fn hash_of<'a>(hashes: impl Iterator<Item = &'a Digest>) -> Digest {
    Digest::of(&hashes.map(|hash| &hash.0[..]).collect::<Vec<_>>())
}
