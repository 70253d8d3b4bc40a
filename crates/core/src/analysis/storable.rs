//! Converts the analysis's types to and from their mirrors in [`crate::record::carry`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::event::agent::{
    Carried, ModelOpening, Origin, PromptContent, RunStart, ToolOpening, Totals,
};
use crate::event::api::{Activity, ApiRefusal, Callers, TimeSplit};
use crate::event::log::{CallLogs, Log};
use crate::event::position::SpanPosition;
use crate::event::{
    Cause, Ending, Finding, Handshake, Inside, Opening, Operation, OperationKind, Outcome, Party,
    Problem,
};
use crate::ids::{Digest, ModelCallId, SpanId};
use crate::record::api::ApiStart;
use crate::record::layout::Layout;
use crate::record::message::{ListedTool, Message, Peer, Progress};
use crate::record::model::{ModelRequest, ToolUse};
use crate::tokens::Tokens;
use crate::wire::model::BilledUsage;
use crate::wire::traceparent::TraceContext;

pub trait Storable {
    type Stored;

    fn store(&self) -> Self::Stored;
    fn restore(stored: &Self::Stored) -> Self;
}

/// Implements [`Storable`] for a type that has a mirror of the same name.
///
/// Every field or variant must be listed, so adding one is a compile error until the format has it.
macro_rules! mirrored {
    (struct $name:ident { $($field:ident),* $(,)? }) => {
        impl $crate::analysis::storable::Storable for $name {
            type Stored = $crate::record::carry::$name;

            fn store(&self) -> Self::Stored {
                Self::Stored { $($field: self.$field.store()),* }
            }

            fn restore(stored: &Self::Stored) -> Self {
                Self { $($field: $crate::analysis::storable::Storable::restore(&stored.$field)),* }
            }
        }
    };
    (enum $name:ident { $($variant:ident $({ $($field:ident),* })?),* $(,)? }) => {
        impl $crate::analysis::storable::Storable for $name {
            type Stored = $crate::record::carry::$name;

            fn store(&self) -> Self::Stored {
                match *self {
                    $(Self::$variant $({ $($field),* })? => Self::Stored::$variant $({ $($field),* })?),*
                }
            }

            fn restore(stored: &Self::Stored) -> Self {
                match *stored {
                    $(Self::Stored::$variant $({ $($field),* })? => Self::$variant $({ $($field),* })?),*
                }
            }
        }
    };
}

pub(super) use mirrored;

mirrored!(struct Opening {
    time, position, request, content, progress, progress_dropped, earlier_rounds, ambiguous, repeated,
    findings, recipient,
});
mirrored!(struct Ending { time, outcome, response, content, cause, late_result });
mirrored!(struct Cause { text, name, by, status });
mirrored!(struct SpanPosition { own, parent, parent_is_remote, links, seq });
mirrored!(struct Finding { time, problem, evidence, tool, span });
mirrored!(struct Handshake { protocol, client, server });
mirrored!(struct RunStart { time, position, conversation, sub_agent, origin });
mirrored!(struct Origin { session, started_by });
mirrored!(struct Totals {
    turns, model_calls, tool_calls, input, output, cache_read, cost, without_usage, without_cost,
    carried,
});
mirrored!(struct Carried { tokens, cost, is_estimated });
mirrored!(struct ModelOpening { position, turn, request, after, content, callers, origin });
mirrored!(struct PromptContent { instructions, tools, messages });
mirrored!(struct ToolOpening { time, position, turn, conversation, tool, content });
mirrored!(struct Callers { spans, tool });
mirrored!(struct Activity { began, position, callers, is_reused, sent, received, status });
mirrored!(struct ApiRefusal { time, host, status, is_rate_limit, is_shared });
mirrored!(struct TimeSplit { own, apis, unclear });
mirrored!(struct CallLogs { entries, dropped });
mirrored!(struct Log { time, level, text, is_shared });
mirrored!(struct Inside { time, refusal, model_cost, logs, start_up_began });
mirrored!(struct Operation { kind, opening, ending, handshake, inside });
mirrored!(
    enum OperationKind {
        Request,
        Notification,
        Input,
        Task,
    }
);
mirrored!(
    enum Party {
        Client,
        Server,
        Proxy,
    }
);
mirrored!(
    enum Outcome {
        Ok,
        ToolError,
        Error,
        Cancelled,
        InputRequired,
        Task,
        Unanswered,
        Unobserved,
    }
);
mirrored!(enum Problem {
    CouldNotStart, Died, Unreachable, SecretInResult, RepeatedWrite, Refused, ResourceMismatch,
    SignInFailed, RefreshFailed, BadCredential, Unanswered, ToolChanged, LargeResult { tokens },
    StrayOutput, NotJsonRpc, ReusedId, ResponseToNothing,
    NotAllowed, LeftWhileStarting, SlowStart, CacheMiss { cause, tokens }, RepeatedRead { tokens },
    Crashed, ApiRefused, RateLimited, ProbablyRateLimited, InvalidArguments, InvalidResult,
    UnlistedTool, UndeclaredCapability, Gap { bytes, calls },
});

/// Implements [`Storable`] for types that are already part of the format.
macro_rules! stored_as_is {
    ($($name:ty),* $(,)?) => {$(
        impl Storable for $name {
            type Stored = Self;

            fn store(&self) -> Self {
                self.clone()
            }

            fn restore(stored: &Self) -> Self {
                stored.clone()
            }
        }
    )*};
}

stored_as_is!(bool, u16, u32, u64, usize, f64, String, Timestamp, BTreeSet<String>);
stored_as_is!(Digest, ModelCallId, SpanId, TraceContext, Tokens, BilledUsage);
stored_as_is!(Message, Peer, Progress, ListedTool, ModelRequest, ToolUse, ApiStart, Layout);

impl<T: Storable> Storable for Option<T> {
    type Stored = Option<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.as_ref().map(T::store)
    }

    fn restore(stored: &Self::Stored) -> Self {
        stored.as_ref().map(T::restore)
    }
}

impl<T: Storable> Storable for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.iter().map(T::store).collect()
    }

    fn restore(stored: &Self::Stored) -> Self {
        stored.iter().map(T::restore).collect()
    }
}

impl<T: Storable> Storable for Box<T> {
    type Stored = Box<T::Stored>;

    fn store(&self) -> Self::Stored {
        Box::new(T::store(self))
    }

    fn restore(stored: &Self::Stored) -> Self {
        Self::new(T::restore(stored))
    }
}

impl<T: Storable> Storable for Arc<T> {
    type Stored = Arc<T::Stored>;

    fn store(&self) -> Self::Stored {
        Arc::new(T::store(self))
    }

    fn restore(stored: &Self::Stored) -> Self {
        Self::new(T::restore(stored))
    }
}

impl<A: Storable, B: Storable> Storable for (A, B) {
    type Stored = (A::Stored, B::Stored);

    fn store(&self) -> Self::Stored {
        (self.0.store(), self.1.store())
    }

    fn restore((first, second): &Self::Stored) -> Self {
        (A::restore(first), B::restore(second))
    }
}

impl<K: Clone + Ord, V: Storable> Storable for BTreeMap<K, V> {
    type Stored = BTreeMap<K, V::Stored>;

    fn store(&self) -> Self::Stored {
        self.iter().map(|(key, value)| (key.clone(), value.store())).collect()
    }

    fn restore(stored: &Self::Stored) -> Self {
        stored.iter().map(|(key, value)| (key.clone(), V::restore(value))).collect()
    }
}
