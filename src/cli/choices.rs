//! Parsers for the options that take one of a few words. The core does not depend on clap, so the
//! words for its enums are listed here.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rmcp::model::ProtocolVersion;
use toolspan_core::event::FindingKind;
use toolspan_core::record::header::{CacheWriteName, Role, SpanNames, TracePer};

pub fn trace_per() -> impl TypedValueParser<Value = TracePer> {
    one_of([("call".into(), TracePer::Call), ("session".into(), TracePer::Session)])
}

pub fn span_names() -> impl TypedValueParser<Value = SpanNames> {
    let genai = PossibleValue::new("genai").aliases(["gen-ai", "gen_ai"]);
    one_of([(genai, SpanNames::Genai), ("mcp".into(), SpanNames::Mcp)])
}

pub fn cache_write_name() -> impl TypedValueParser<Value = CacheWriteName> {
    one_of([
        ("both".into(), CacheWriteName::Both),
        ("cache_write".into(), CacheWriteName::CacheWrite),
        ("cache_creation".into(), CacheWriteName::CacheCreation),
    ])
}

pub fn role() -> impl TypedValueParser<Value = Role> {
    one_of([("client".into(), Role::Client), ("server".into(), Role::Server)])
}

/// One kind of finding, or all of them.
pub fn finding_kinds() -> impl TypedValueParser<Value = Vec<FindingKind>> {
    let each = FindingKind::ALL.map(|kind| (kind.name().into(), vec![kind]));
    one_of([("all".into(), FindingKind::ALL.into())].into_iter().chain(each))
}

pub fn revision() -> impl TypedValueParser<Value = ProtocolVersion> {
    one_of(ProtocolVersion::KNOWN_VERSIONS.iter().map(|it| (it.as_str().into(), it.clone())))
}

fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (PossibleValue, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices = Vec::from_iter(choices);
    PossibleValuesParser::new(choices.iter().map(|(word, _)| word.clone())).map(move |given| {
        let chosen = choices.iter().find(|(word, _)| word.matches(&given, true));
        chosen.expect("clap accepts only these words").1.clone()
    })
}
