//! Follows each exchange with a model API, and writes down its request, tool calls and response.

mod exchange;
mod pace;
mod recall;

use std::collections::BTreeMap;

use jiff::Timestamp;

use self::exchange::Exchange;
use self::recall::KnownMessages;
use super::exchanges::MAX_HELD_BYTES;
use super::scribe::Scribe;
use crate::prices::{self, Price};
use crate::queue::{Seen, Stream};
use crate::recording::record::{Gap, GapReason};

pub struct ModelExchanges {
    open: BTreeMap<u64, Box<Exchange>>,
    held_bytes: usize,
    shared: Shared,
}

struct Shared {
    recall: KnownMessages,
    prices: Vec<Price>,
    has_missed_usage: bool,
}

impl ModelExchanges {
    pub fn new(prices: Vec<Price>) -> Self {
        _ = std::thread::Builder::new().name("prices".into()).spawn(prices::load);
        let shared = Shared { recall: KnownMessages::default(), prices, has_missed_usage: false };
        Self { open: BTreeMap::new(), held_bytes: 0, shared }
    }

    pub fn see(&mut self, id: u64, seen: Seen, time: Timestamp, scribe: &mut Scribe) {
        let Some(mut exchange) = self.open.remove(&id) else {
            match seen {
                Seen::Request(_, head) => self
                    .open
                    .extend(Exchange::new(id, *head, time, scribe).map(|new| (id, Box::new(new)))),
                Seen::Lost(_, bytes) => {
                    scribe.gap(time, Gap::overload(bytes, Some(id)));
                }
                _ => {}
            }
            return;
        };
        self.held_bytes -= exchange.held_bytes();
        let shared = &mut self.shared;
        match seen {
            Seen::Response(_, head) => exchange.respond(&head),
            Seen::Bytes(Stream::Body(_, from), chunk) => {
                let room = MAX_HELD_BYTES.saturating_sub(self.held_bytes);
                exchange.read(from, &chunk, room, time, scribe);
            }
            Seen::Lost(Stream::Body(_, from), bytes) => {
                exchange.lose(from, GapReason::Overload, bytes, time, scribe)
            }
            Seen::End(Stream::Body(_, from)) => exchange.end_body(from, time, shared, scribe),
            Seen::Closed(_, how, detail) => {
                return exchange.close(how, detail, time, shared, scribe);
            }
            _ => {}
        }
        // The host may send its next request before this exchange is closed.
        exchange.conclude_if_over(time, shared, scribe);
        self.held_bytes += exchange.held_bytes();
        self.open.insert(id, exchange);
    }
}
