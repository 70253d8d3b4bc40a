//! Takes out of a record what it holds only because content was captured.

use super::entry::{Entry, Record, Recount};
use super::message::Message;
use crate::wire::jsonrpc::MessageKind;

/// pydantic quotes the arguments that it refused after this, and those are content.
pub const QUOTED_INPUT: &str = "input_value=";

impl Record {
    pub fn remove_content(&mut self) {
        self.body = None;
        match &mut self.entry {
            Entry::Message(message) => message.remove_content(),
            Entry::Recount(Recount { corrected: Some(message), .. }) => message.remove_content(),
            Entry::ModelResponse(response) => {
                if let Some(error) = &mut response.error {
                    error.text = None;
                }
            }
            _ => {}
        }
    }
}

impl Message {
    fn remove_content(&mut self) {
        if let Some(failure) = &mut self.failure {
            match &mut failure.text {
                Some(text) if self.kind == MessageKind::Error => {
                    text.truncate(text.find(QUOTED_INPUT).unwrap_or(text.len()))
                }
                text => *text = None,
            }
        }
        if let Some(progress) = &mut self.progress {
            progress.text = None;
        }
        let result = self.task.iter_mut().flat_map(|task| &mut task.response);
        let inputs = self.round.iter_mut().flat_map(|round| &mut round.inputs);
        for inner in result.chain(inputs.map(|input| &mut input.facts)) {
            inner.remove_content();
        }
    }
}
