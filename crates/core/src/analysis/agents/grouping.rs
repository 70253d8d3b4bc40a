//! Finds the run that a model request belongs to, or begins a new one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::attribution::FinishedCall;
use super::open_run::{OpenRun, host_went_on};
use super::run_term::RunTerm;
use super::state::{Agents, RunKey};
use crate::analysis::context::Context;
use crate::event::agent::{Origin, RunStart};
use crate::event::position::{SpanKey, SpanPosition};
use crate::ids::ModelCallId;
use crate::record::model::ModelRequest;

/// pydantic-ai takes the agent's answer through this tool, and sends its result with the next prompt.
const ANSWER_TOOL: &str = "final_result";

/// The reasons to put a request in a run, from the weakest to the strongest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// A side call, such as one for a title, shares nothing with its run but the conversation's id.
    SameConversation,
    /// The request continues a run that gave a final answer. Some hosts do this.
    Continues,
    /// The request repeats the run's failed call.
    Repeats,
    /// The request brings the result of one of the run's tools.
    BringsResult,
    /// The request brings a result, and also extends the messages of the call that asked for the
    /// tool. This tells runs apart when their tool calls have the same ids, or none.
    BringsResultAndContinues,
}

impl Agents {
    /// Takes the request's run out of the table, or makes a new run.
    pub(super) fn take_run_for(
        &mut self,
        cx: &mut Context,
        request: &ModelRequest,
    ) -> (RunKey, OpenRun) {
        let session = self.session.of(cx, request);
        let candidates = self
            .related_runs(request)
            .into_iter()
            .filter_map(|(key, run)| Some((self.evidence(key, run, request)?, Reverse(key))));
        if let Some((_, Reverse(key))) = candidates.max()
            && let Some(run) = self.runs.remove(&key)
        {
            return (key, run);
        }
        self.end_superseded_runs(cx, request);
        (cx.seq, self.begin_run(cx, request, session))
    }

    /// The model call that `request` continues. If the request brings tool results, `asked` is the
    /// call that asked for them, and no other can match. Otherwise the answer is the latest call
    /// whose messages the request extends.
    fn continued_call(
        &self,
        request: &ModelRequest,
        asked: Option<ModelCallId>,
    ) -> Option<&FinishedCall> {
        match asked {
            Some(id) => self.finished.get(&id).filter(|call| call.is_continued_by(request)),
            None => Some(self.finished.with(&request.history.as_ref()?.extends).next_back()?.1),
        }
    }

    /// The call that `request` is compared with. If it continues none, that is its thread's last call.
    pub(super) fn base_of(
        &self,
        request: &ModelRequest,
        asked: Option<ModelCallId>,
    ) -> Option<&FinishedCall> {
        let continued = self.continued_call(request, asked);
        let Some(layout) = request.layout() else { return continued };
        let is_billed = |call: &&FinishedCall| call.thread.is_some();
        // With no id, only its first message tells a new thread from an earlier one.
        let may_be_known = !layout.is_first || request.conversation.is_some();
        continued
            .filter(is_billed)
            .or_else(|| self.finished.get(&asked?).filter(is_billed))
            .or_else(|| self.finished.with(&layout.answered).map(|(_, call)| call).rfind(is_billed))
            .or_else(|| if may_be_known { self.latest_of(layout.thread) } else { None })
            .or(continued)
    }

    /// The runs that share something with `request`. No other run can have evidence for it.
    fn related_runs(&self, request: &ModelRequest) -> BTreeMap<RunKey, &OpenRun> {
        let mut terms = Vec::from_iter(RunTerm::agent_of(request));
        terms
            .extend(request.history.as_ref().map(|history| RunTerm::FailedMessages(history.whole)));
        for result in request.results() {
            terms.extend(result.id.clone().map(RunTerm::ToolId));
            terms.extend(result.name.clone().map(RunTerm::ToolName));
        }
        let continued = self.continued_call(request, None);
        let continued = continued.and_then(|call| Some((call.run, self.runs.get(&call.run)?)));
        terms.iter().flat_map(|term| self.runs.with(term)).chain(continued).collect()
    }

    fn evidence(&self, key: RunKey, run: &OpenRun, request: &ModelRequest) -> Option<Evidence> {
        if differ(&run.start.conversation, &request.conversation)
            || run.start.sub_agent != request.sub_agent
        {
            return None;
        }
        if let Some(at) = request.results().iter().find_map(|result| run.tool_that_gave(result)) {
            let open = &run.tools[at];
            if open.opening.tool.name.starts_with(ANSWER_TOOL) && request.adds_more_than_results() {
                return None;
            }
            return Some(match self.continued_call(request, Some(open.asked_in())) {
                Some(_) => Evidence::BringsResultAndContinues,
                None => Evidence::BringsResult,
            });
        }
        // A side call may carry the id of an earlier prompt, and must not end the current run.
        if differ(&run.prompt_id, &request.prompt_id) && !request.is_side_call() {
            None
        } else if run.repeated_by(request).is_some() {
            Some(Evidence::Repeats)
        } else if run.may_go_on
            && self.continued_call(request, None).is_some_and(|base| base.run == key)
        {
            Some(Evidence::Continues)
        } else {
            let is_at_work = !run.calls.is_empty()
                || !run.tools.is_empty()
                    && (request.side_call == Some(true) || !self.abandons_open_tools(run, request));
            let is_same_prompt = run.prompt_id.is_some() && run.prompt_id == request.prompt_id;
            let awaits_first_turn = run.may_go_on && run.totals.turns == 0;
            (shares_conversation(run, request)
                && (is_at_work || is_same_prompt || awaits_first_turn))
                .then_some(Evidence::SameConversation)
        }
    }

    /// Whether `request` is from the agent that asked for the run's open tools, but lacks their results.
    /// It is the same agent if it has the same instructions and tool definitions.
    fn abandons_open_tools(&self, run: &OpenRun, request: &ModelRequest) -> bool {
        let setup = request.history.as_ref().map(|history| history.setup);
        let mut asking_calls =
            run.tools.iter().filter_map(|open| self.finished.get(&open.asked_in()));
        asking_calls.any(|call| Some(call.setup) == setup)
    }

    /// A new prompt ends the runs of its conversation, except those with a call in flight or a
    /// failed call that may be repeated.
    fn end_superseded_runs(&mut self, cx: &mut Context, request: &ModelRequest) {
        let Some(agent) = RunTerm::agent_of(request) else { return };
        let is_superseded = |run: &OpenRun| run.calls.is_empty() && run.failed.is_none();
        while let Some((_, run)) = self.take_run(&agent, is_superseded) {
            run.end(cx, Some(&host_went_on(cx.now)));
        }
    }

    fn begin_run(&mut self, cx: &Context, request: &ModelRequest, session: String) -> OpenRun {
        let key = cx.span_key(SpanKey::AGENT);
        let mut position = SpanPosition::under_remote(request.parent.as_ref(), &cx.header, key);
        if request.sub_agent.is_some() {
            let main = self.runs.with(&RunTerm::Agent(Some(session.clone()), None)).next_back();
            position.links.extend(main.map(|(_, main)| main.start.position.own.clone()));
        }
        let starter = self.delegations.claim(request, &session);
        position.links.extend(starter.map(|starter| starter.span.clone()));
        let started_by = starter.map(|starter| (starter.span.span, starter.tool.clone()));
        let start = RunStart {
            origin: Origin { session: Some(session), started_by },
            time: request.began,
            position,
            conversation: request.conversation.clone(),
            sub_agent: request.sub_agent.clone(),
        };
        OpenRun::new(start, request.prompt_id.clone())
    }
}

/// Whether both ids are known, and are not the same.
fn differ(first: &Option<String>, second: &Option<String>) -> bool {
    first.is_some() && second.is_some() && first != second
}

fn shares_conversation(run: &OpenRun, request: &ModelRequest) -> bool {
    request.conversation.is_some()
        && run.start.conversation == request.conversation
        && run.start.sub_agent == request.sub_agent
}
