//! The spans' figures for how much results grew the context, and for what carrying them cost.

use super::*;

#[test]
fn a_tools_span_says_how_its_context_tokens_were_found() {
    let (mut tap, mut talk) = (Transcript::tap(), Talk::new("Weather?"));
    talk.turn(&mut tap, 100, &[("a", "t")]).results(&[("a", "x")]);
    talk.turn(&mut tap, 150, &[("b", "t"), ("c", "t")]).results(&[("b", "x"), ("c", "x")]);
    talk.turn(&mut tap, 180, &[]);
    let observed = tap.so_far();
    assert_eq!(observed.values("toolspan.tokens.context"), ["40", "10", "10"]);
    assert_eq!(
        observed.values("toolspan.tokens.context_method"),
        ["measured", "apportioned", "apportioned"]
    );
}

#[test]
fn a_result_is_charged_in_every_later_call_of_its_conversation() {
    let mut tap = Transcript::tap_with(|setup| setup.prices = vec!["m=1000000,0".parse().unwrap()]);
    let mut talk = Talk::new("Weather?");
    talk.turn(&mut tap, 100, &[("a", "big")]).results(&[("a", "x")]);
    talk.turn(&mut tap, 1110, &[("b", "small")]).results(&[("b", "x")]).turn(&mut tap, 1130, &[]);
    talk.add("user", json!("And tomorrow?")).turn(&mut tap, 1150, &[]);
    talk.prompt["messages"] = json!([{"role": "user", "content": "A summary"}]);
    talk.add("user", json!("Thanks")).turn(&mut tap, 1170, &[]);

    let observed = tap.so_far();
    let describe = |event: &opentelemetry::trace::Event| {
        let [tool, tokens, cost] = [0, 1, 2].map(|at| event.attributes[at].value.to_string());
        format!("{tool} {tokens} ${:.0}", cost.parse::<f64>().unwrap())
    };
    let runs = observed.spans.iter().filter(|span| span.name == "invoke_agent test");
    let carried: Vec<Vec<_>> = runs.map(|run| run.events.iter().map(describe).collect()).collect();
    assert_eq!(
        carried,
        [&["big 2000 $2000", "small 10 $10"][..], &["big 1000 $1000", "small 10 $10"], &[]]
    );
}
