//! Why a request to the upstream got no response.

use std::error::Error;

use hyper_util::client::legacy;
use toolspan_core::text::with_causes;

/// Each variant holds the cause, in words.
pub enum SendError {
    /// No connection could be made, so the upstream did not get the request.
    Unreachable(String),
    /// The upstream may have got the request.
    NoResponse(String),
}

impl SendError {
    pub fn unreachable(cause: &(dyn Error + 'static)) -> Self {
        Self::Unreachable(with_causes(cause))
    }

    pub fn no_response(cause: &(dyn Error + 'static)) -> Self {
        Self::NoResponse(with_causes(cause))
    }
}

impl From<legacy::Error> for SendError {
    fn from(error: legacy::Error) -> Self {
        let cause = error.source().unwrap_or(&error);
        if error.is_connect() { Self::unreachable(cause) } else { Self::no_response(cause) }
    }
}
