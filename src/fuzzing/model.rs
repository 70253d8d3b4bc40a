//! Checks the readers of the model APIs. The input's first line is a request, and the other lines
//! are the events of its reply. The input is read as each API in turn.

use toolspan_core::ids::Digest;
use toolspan_core::prices::Prices;
use toolspan_core::record::Entry;
use toolspan_core::record::model::{History, ModelRequest};
use toolspan_core::wire::json::Json;
use toolspan_core::wire::model::{Api, ModelHead, Prompt, Reply, Route};

use super::support::{NOW, assert_survives_recording, with_extractor};

pub fn model(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (body, events) = text.split_once('\n').unwrap_or((&text, ""));
    for api in [Api::Anthropic, Api::Chat, Api::Responses, Api::Gemini, Api::Converse, Api::Invoke]
    {
        let request = request(api, body);
        reply(&request, events);
        assert_survives_recording(Entry::ModelRequest(Box::new(request)));
    }
}

fn request(api: Api, body: &str) -> ModelRequest {
    let route = Route { api, ..Route::default() };
    let head = ModelHead { route, host: "model.test".into(), ..ModelHead::default() };
    let prompt = Prompt::parse(api, body);
    let mut request = with_extractor(|extractor| extractor.model_request(&head, prompt.as_ref()));
    let Some(prompt) = prompt else { return request };

    let abridged = prompt.abridged(&prompt.history, true);
    let reread = Prompt::parse(api, &abridged).expect("an abridged request is a request");
    let history = |prompt: &Prompt| format!("{:?}", prompt.history);
    assert_eq!(history(&reread), history(&prompt));

    let messages: Vec<_> = prompt.history.iter().map(|item| api.message(*item)).collect();
    assert_is_json(&(&messages, prompt.instructions()));
    let added = with_extractor(|extractor| extractor.added(&request, &prompt.history));
    let none = Digest::ZERO;
    request.history =
        Some(History { layout: None, whole: none, extends: none, setup: none, omitted: 0, added });
    request
}

fn reply(request: &ModelRequest, events: &str) {
    let [with_text, without] = [true, false].map(|keeps_text| {
        let mut reply = Reply::new(request.api, keeps_text);
        let outputs: Vec<_> = events.lines().map(|event| reply.read(event, NOW)).collect();
        reply.close_calls();
        let calls = reply.take_calls();
        let facts = format!("{outputs:?} {calls:?} {:?} {:?}", reply.billed, reply.finish_reasons);
        (reply, calls, facts)
    });
    let (mut reply, calls, facts) = with_text;
    assert_eq!(facts, without.2, "capturing content changes nothing else");

    for call in &calls {
        let tool = with_extractor(|extractor| extractor.tool_use(call));
        assert_survives_recording(Entry::ToolUse(Box::new(tool)));
    }
    let mut response = with_extractor(|extractor| extractor.model_response(Some(200), &reply));
    let any_model = vec!["*=3,15,0.3,3.75".parse().expect("a price")];
    Prices::from(any_model).price(request, &mut response);
    assert!(response.cost.is_none_or(|cost| (0.0..=cost.total).contains(&cost.input)));
    assert_survives_recording(Entry::ModelResponse(Box::new(response)));
    assert_is_json(&reply.take_message());
}

fn assert_is_json(content: &impl serde::Serialize) {
    assert!(serde_json::to_string(content).is_ok_and(|text| Json::parse(&text).is_some()));
}
