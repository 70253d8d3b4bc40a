//! What the observer has to tell the user. Each kind of notice is given once.

use std::collections::VecDeque;
use std::fmt;
use std::mem::{Discriminant, discriminant};

use crate::record::ResourceMismatch;

pub const NO_API_CALLS: &str = "no API call was seen. Either the server made none, or its runtime ignores proxies, \
    as Node 20 and aiohttp do.";

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Overload,
    Redirects,
    /// The server worked on tool calls under `--api-calls`, and never used the proxy.
    NoApiCalls,
    ResourceMismatch(ResourceMismatch),
    MissingUsage {
        host: String,
        /// A Chat Completions stream has usage only if the request asks for it.
        is_chat_stream: bool,
    },
}

#[derive(Default)]
pub struct Notices {
    waiting: VecDeque<Notice>,
    given: Vec<Discriminant<Notice>>,
}

impl Notices {
    /// Queues the notice if it is the first of its kind, and says whether it is.
    pub fn give_once(&mut self, notice: Notice) -> bool {
        let is_first = !self.given.contains(&discriminant(&notice));
        if is_first {
            self.given.push(discriminant(&notice));
            self.waiting.push_back(notice);
        }
        is_first
    }

    pub fn pop(&mut self) -> Option<Notice> {
        self.waiting.pop_front()
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overload => f.write_str(
                "traffic is faster than it can be read, so some spans are incomplete or missing. \
                 Traffic is not affected.",
            ),
            Self::Redirects => f.write_str(
                "the server redirects calls, and each redirect is an error span; check the URL's \
                 trailing slash",
            ),
            Self::NoApiCalls => f.write_str(NO_API_CALLS),
            Self::ResourceMismatch(ResourceMismatch { resource, dialled }) => write!(
                f,
                "OAuth will fail: the server's resource is at {resource}, but the client dialled \
                 {dialled}. Three set-ups work: run toolspan at the server's own public URL; give the \
                 client a static bearer token; or wrap a stdio bridge, as in \
                 `toolspan -- npx mcp-remote URL`."
            ),
            Self::MissingUsage { host, is_chat_stream } => {
                write!(f, "{host} sent no token usage, so such calls have no tokens or cost")?;
                if *is_chat_stream {
                    f.write_str(
                        ". The agent must send stream_options.include_usage: \
                         ModelSettings(include_usage=True) in the OpenAI Agents SDK, \
                         stream_usage=True in LangChain",
                    )?;
                }
                Ok(())
            }
        }
    }
}
