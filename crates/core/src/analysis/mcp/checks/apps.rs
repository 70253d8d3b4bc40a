//! Leaves out of a call's facts what only an MCP App sees, since tokens and findings are about the model.

use crate::event::Handshake;
use crate::record::message::{ListedTool, Message};

/// The capability of a client that shows apps.
const APPS: &str = "extensions.io.modelcontextprotocol/ui";

pub fn leave_out(
    tool: &ListedTool,
    handshake: &Handshake,
    request: &mut Message,
    response: Option<&mut Message>,
) {
    // An app calls such a tool itself, so the model neither writes the call nor reads its result.
    if tool.app_only {
        request.tokens = None;
    }
    let Some(response) = response else { return };
    if tool.app_only {
        response.tokens = None;
        response.secret = false;
    } else if tool.has_app
        && shows_apps(handshake)
        && let (Some(tokens), Some(for_app)) = (&mut response.tokens, response.structured_tokens)
    {
        tokens.count = tokens.count.saturating_sub(for_app);
    }
}

fn shows_apps(handshake: &Handshake) -> bool {
    let declared = handshake.client.as_ref().and_then(|client| client.capabilities.as_ref());
    declared.is_none_or(|declared| declared.iter().any(|name| name == APPS))
}
