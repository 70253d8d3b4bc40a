//! Keeps the open HTTP exchanges, and hands each observation to the reader for its channel.

use std::collections::BTreeMap;

use super::mcp::{McpExchange, McpTransport};
use super::model::{Handshake, ModelCalls, ModelExchange, ModelSocket};
use super::oauth::{self, MetadataExchange};
use super::oauth_step::StepExchange;
use crate::ids::ExchangeId;
use crate::observation::{Direction, Loss};
use crate::observer::recorder::Recorder;
use crate::prices::Prices;
use crate::record::header::Role;
use crate::record::{CloseReason, Gap};
use crate::wire::heads::{Channel, RequestHead, ResponseHead};

/// The most memory that the unfinished messages and the decoders of all exchanges take together.
const MAX_HELD_BYTES: usize = 128 << 20;

pub struct Exchanges {
    open: BTreeMap<ExchangeId, Exchange>,
    shared: Shared,
}

/// What the readers of all exchanges share.
struct Shared {
    held_bytes: usize,
    mcp: McpTransport,
    models: ModelCalls,
}

enum Exchange {
    Mcp(Box<McpExchange>),
    Model(Box<ModelExchange>),
    ModelSocket(Box<ModelSocket>),
    OAuthMetadata(Box<MetadataExchange>),
    OAuthStep(Box<StepExchange>),
}

impl Exchanges {
    pub fn new(role: Role, prices: Prices) -> Self {
        let (mcp, models) = (McpTransport::new(role), ModelCalls::new(prices));
        Self { open: BTreeMap::new(), shared: Shared { held_bytes: 0, mcp, models } }
    }

    pub fn begin(&mut self, id: ExchangeId, head: RequestHead, recorder: &Recorder) {
        let RequestHead { channel, parent, body } = head;
        let exchange = match channel {
            Channel::Mcp(head) => {
                Exchange::Mcp(Box::new(self.shared.mcp.begin(id, head, parent, body, recorder.now)))
            }
            Channel::Model(head) => {
                let call = self.shared.models.begin(id, head, parent, recorder);
                Exchange::Model(Box::new(ModelExchange::new(call, body)))
            }
            Channel::ModelWebSocket(head) => {
                let handshake = Handshake { exchange: id, head, parent };
                Exchange::ModelSocket(Box::new(ModelSocket::new(handshake, recorder.now)))
            }
            Channel::OAuthMetadata { dialled } => {
                Exchange::OAuthMetadata(Box::new(MetadataExchange::new(dialled)))
            }
            Channel::OAuth(head) => {
                Exchange::OAuthStep(Box::new(StepExchange::new(id, head, recorder.now)))
            }
            Channel::Api(_) | Channel::Http => return,
        };
        self.open.insert(id, exchange);
    }

    pub fn has(&self, id: ExchangeId) -> bool {
        self.open.contains_key(&id)
    }

    pub fn respond(&mut self, id: ExchangeId, head: ResponseHead, recorder: &mut Recorder) {
        self.with(id, |all, exchange| {
            match exchange {
                Exchange::Mcp(mcp) => all.mcp.respond(mcp, &head, recorder),
                Exchange::Model(model) => return model.respond(&head),
                Exchange::ModelSocket(socket) => {
                    return socket.respond(&head, &mut all.models, recorder);
                }
                Exchange::OAuthMetadata(metadata) => metadata.respond(&head),
                Exchange::OAuthStep(step) => step.respond(&head),
            }
            if let Some(challenge) = &head.challenge {
                oauth::check_resource(&challenge.metadata_url, &challenge.dialled, recorder);
            }
        });
    }

    pub fn read(
        &mut self,
        id: ExchangeId,
        direction: Direction,
        chunk: &[u8],
        recorder: &mut Recorder,
    ) {
        self.with(id, |all, exchange| {
            let room = MAX_HELD_BYTES.saturating_sub(all.held_bytes);
            match exchange {
                Exchange::Mcp(mcp) => all.mcp.read(mcp, direction, chunk, room, recorder),
                Exchange::Model(model) => {
                    model.read(direction, chunk, room, &mut all.models, recorder)
                }
                Exchange::OAuthMetadata(metadata) => metadata.read(chunk, room, recorder.now),
                Exchange::OAuthStep(step) => step.read(chunk, room, recorder.now),
                Exchange::ModelSocket(socket) => {
                    socket.read(direction, chunk, room, &mut all.models, recorder)
                }
            }
        });
    }

    pub fn lose(
        &mut self,
        id: ExchangeId,
        direction: Direction,
        loss: Loss,
        recorder: &mut Recorder,
    ) {
        let gap = Gap { exchange: Some(id), ..Gap::of_overload(loss) };
        let bytes = loss.bytes;
        // The observer is not told of a request that begins while its queue is full.
        if !self.has(id) {
            return recorder.record_gap(gap);
        }
        self.with(id, |all, exchange| match exchange {
            Exchange::Mcp(mcp) => mcp.lose(direction, gap.reason, bytes, recorder),
            Exchange::Model(model) => model.lose(direction, gap.reason, bytes, recorder),
            Exchange::OAuthMetadata(metadata) => metadata.lose(),
            Exchange::OAuthStep(step) => step.lose(),
            Exchange::ModelSocket(socket) => {
                socket.lose(direction, gap.reason, bytes, &mut all.models, recorder)
            }
        });
    }

    pub fn end(&mut self, id: ExchangeId, direction: Direction, recorder: &mut Recorder) {
        self.with(id, |all, exchange| match exchange {
            Exchange::Mcp(mcp) => mcp.end(direction, recorder),
            Exchange::Model(model) => model.end(direction, &mut all.models, recorder),
            Exchange::OAuthMetadata(metadata) => metadata.end(recorder),
            Exchange::OAuthStep(_) => {}
            Exchange::ModelSocket(socket) => socket.end(direction, &mut all.models, recorder),
        });
    }

    pub fn close(
        &mut self,
        id: ExchangeId,
        how: CloseReason,
        detail: Option<String>,
        recorder: &mut Recorder,
    ) {
        match self.take(id) {
            Some(Exchange::Mcp(mcp)) => self.shared.mcp.close(*mcp, how, detail, recorder),
            Some(Exchange::Model(model)) => {
                model.close(how, detail, &mut self.shared.models, recorder)
            }
            Some(Exchange::OAuthStep(step)) => step.close(how, recorder),
            Some(Exchange::ModelSocket(socket)) => {
                socket.close(how, detail, &mut self.shared.models, recorder)
            }
            Some(Exchange::OAuthMetadata(_)) | None => {}
        }
    }

    /// Runs `work` on one exchange. During that call, `held_bytes` counts only the other exchanges.
    fn with(&mut self, id: ExchangeId, work: impl FnOnce(&mut Shared, &mut Exchange)) {
        let Some(exchange) = self.open.get_mut(&id) else { return };
        self.shared.held_bytes -= exchange.held_bytes();
        work(&mut self.shared, exchange);
        self.shared.held_bytes += exchange.held_bytes();
    }

    fn take(&mut self, id: ExchangeId) -> Option<Exchange> {
        let exchange = self.open.remove(&id)?;
        self.shared.held_bytes -= exchange.held_bytes();
        Some(exchange)
    }
}

impl Exchange {
    fn held_bytes(&self) -> usize {
        match self {
            Self::Mcp(mcp) => mcp.bodies.held_bytes(),
            Self::Model(model) => model.held_bytes(),
            Self::OAuthMetadata(metadata) => metadata.held_bytes(),
            Self::OAuthStep(step) => step.held_bytes(),
            Self::ModelSocket(socket) => socket.held_bytes(),
        }
    }
}
