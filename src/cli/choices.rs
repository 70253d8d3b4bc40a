//! Parsers for the options that take one of a few words. The core does not depend on clap, so the
//! words for its enums are listed here.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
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

pub fn finding_kind() -> impl TypedValueParser<Value = FindingKind> {
    one_of(FindingKind::ALL.map(|kind| (kind.name().into(), kind)))
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(PossibleValue, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(word, _)| word.clone())).map(move |given| {
        let chosen = choices.iter().find(|(word, _)| word.matches(&given, true));
        chosen.expect("clap accepts only these words").1
    })
}
