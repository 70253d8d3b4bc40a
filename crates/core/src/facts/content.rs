//! Finds the text in a message that a model would read or write. That text is decoded, and has no
//! envelope and no base64 data.

use std::borrow::Cow;

use crate::wire::json::{Json, Object};

type Texts<'a> = Vec<Cow<'a, str>>;

/// The limit on how deeply content blocks are nested. A tool result inside a message has a depth of
/// two.
const MAX_NESTING: usize = 4;

pub struct ResultTexts<'a> {
    pub plain: Texts<'a>,
    /// The structured content, unless it only repeats the text.
    pub structured: Option<Cow<'a, str>>,
}

impl ResultTexts<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.plain.iter().chain(&self.structured).map(|text| &**text)
    }
}

/// `None` if this kind of result is not meant for a model.
pub fn of_result<'a>(result: &Object<'a>) -> Option<ResultTexts<'a>> {
    let mut texts = Vec::new();
    let mut structured = None;
    if let Some(contents) = result.get("contents").and_then(Json::array) {
        let resources = || contents.iter().filter_map(|resource| resource.object());
        if !contents.is_empty() && resources().all(|resource| is_app_page(&resource)) {
            return None;
        }
        let for_model = resources().filter(|resource| !is_app_page(resource));
        texts.extend(for_model.filter_map(|resource| resource.string("text")));
    } else if result.get("messages").is_some() {
        add_messages(result, &mut texts);
    } else if result.get("action").is_none()
        || result.get("content").is_some_and(|content| content.text().starts_with('['))
    {
        // An elicitation's result has an `action`, and its `content` is a form.
        result.get("content").or(result.get("structuredContent"))?;
        add_blocks(result, MAX_NESTING, &mut texts);
        structured = structured_content(result, &texts);
    } else {
        return None;
    }
    Some(ResultTexts { plain: texts, structured })
}

pub fn of_sampling_request<'a>(params: &Object<'a>) -> Texts<'a> {
    let mut texts = Vec::from_iter(params.string("systemPrompt"));
    add_messages(params, &mut texts);
    texts.extend(
        params.array("tools").iter().filter_map(|tool| Some(of_tool(&tool.object()?).into())),
    );
    texts
}

/// The parts of a tool's definition that hosts give to the model, as canonical JSON.
pub fn of_tool(tool: &Object) -> String {
    let members = ["name", "description", "inputSchema"]
        .into_iter()
        .filter_map(|key| Some(format!("\"{key}\":{}", tool.get(key)?.canonical())));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

/// Whether only an MCP App may call the tool, so that hosts hide it from the model.
pub fn is_app_only(tool: &Object) -> bool {
    let visibility = tool.object("_meta").object("ui").array("visibility");
    !visibility.is_empty() && visibility.iter().all(|to| to.text() != r#""model""#)
}

/// A host shows an MCP App's page to the user, and never to the model.
fn is_app_page(resource: &Object) -> bool {
    resource.string("uri").is_some_and(|uri| uri.starts_with("ui://"))
        || resource.string("mimeType").is_some_and(|media| media.contains("profile=mcp-app"))
}

fn add_messages<'a>(holder: &Object<'a>, texts: &mut Texts<'a>) {
    for message in holder.array("messages").into_iter().filter_map(Json::object) {
        add_content(&message, MAX_NESTING, texts);
    }
}

fn add_content<'a>(holder: &Object<'a>, nesting: usize, texts: &mut Texts<'a>) {
    let first = texts.len();
    add_blocks(holder, nesting, texts);
    texts.extend(structured_content(holder, &texts[first..]));
}

fn add_blocks<'a>(holder: &Object<'a>, nesting: usize, texts: &mut Texts<'a>) {
    let blocks = holder.get("content").map(Json::one_or_many).unwrap_or_default();
    for block in blocks.into_iter().filter_map(Json::object) {
        match block.string("type").as_deref() {
            Some("resource") => {
                let resource = block.object("resource");
                if !is_app_page(&resource) {
                    texts.extend(resource.string("text"));
                }
            }
            Some("resource_link") => {
                texts.extend(
                    ["uri", "name", "description"].iter().filter_map(|key| block.string(key)),
                );
            }
            Some("tool_use") => {
                texts.extend(block.string("name"));
                texts.extend(block.get("input").map(|input| input.canonical().into()));
            }
            Some("tool_result") if nesting > 0 => add_content(&block, nesting - 1, texts),
            _ => texts.extend(block.string("text")),
        }
    }
}

/// Structured content usually repeats the text. It counts only if it is too large to be a copy.
fn structured_content<'a>(holder: &Object, texts: &[Cow<str>]) -> Option<Cow<'a, str>> {
    let text_bytes: usize = texts.iter().map(|text| text.len()).sum();
    let is_more_than_a_copy = |bytes: usize| text_bytes == 0 || bytes > 2 * text_bytes + 256;
    let structured =
        holder.get("structuredContent").filter(|json| is_more_than_a_copy(json.text().len()))?;
    let text = structured.canonical();
    is_more_than_a_copy(text.len()).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(result: &str) -> Option<Vec<String>> {
        of_result(&Object::parse(result).unwrap())
            .map(|texts| texts.iter().map(String::from).collect())
    }

    #[test]
    fn binary_content_is_not_text() {
        let result = r#"{"content":[{"type":"image","data":"AAAA"},{"type":"text","text":"a\nb"},
            {"type":"resource","resource":{"blob":"AAAA"}},{"type":"resource","resource":{"text":"c"}}]}"#;
        assert_eq!(texts(result).unwrap(), ["a\nb", "c"]);
    }

    #[test]
    fn structured_content_counts_once() {
        let copy = r#"{"content":[{"type":"text","text":"5"}],"structuredContent":{"result":5}}"#;
        assert_eq!(texts(copy).unwrap(), ["5"]);
        assert_eq!(
            texts(r#"{"content":[],"structuredContent":{"a": 1}}"#).unwrap(),
            [r#"{"a":1}"#]
        );
        let summary_of_more = copy.replace(":5}", &format!(":\"{}\"}}", "x".repeat(300)));
        assert_eq!(texts(&summary_of_more).unwrap().len(), 2);
    }

    #[test]
    fn resources_and_prompts_are_read_but_forms_are_not() {
        assert_eq!(texts(r#"{"contents":[{"uri":"u","text":"t"}]}"#).unwrap(), ["t"]);
        assert_eq!(
            texts(r#"{"messages":[{"content":{"type":"text","text":"t"}}]}"#).unwrap(),
            ["t"]
        );
        assert_eq!(texts(r#"{"action":"accept","content":{"text":"t"}}"#), None);
        assert_eq!(texts("{}"), None);
    }
}
