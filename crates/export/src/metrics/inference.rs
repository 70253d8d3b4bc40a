//! Records the metrics of model calls, tool calls and agent runs.

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};
use toolspan_core::event::Outcome;
use toolspan_core::event::agent::{AgentRun, ModelCall, ToolCall};
use toolspan_core::record::header::Header;
use toolspan_core::record::model::SECOND_BUCKETS;

use super::labels::Labels;
use crate::names::{self, metric};
use crate::spans::agent;

const RUN_SECOND_BUCKETS: [f64; 14] =
    [0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 21600.0, 86400.0];

pub struct InferenceMetrics {
    duration: Histogram<f64>,
    old_duration: Histogram<f64>,
    old_per_call: Histogram<f64>,
    first_chunk: Histogram<f64>,
    per_chunk: Histogram<f64>,
    /// These hold a call's input tokens and output tokens, in that order.
    per_call: [Histogram<f64>; 2],
    /// These count the tokens of input, output, cache reads and cache writes, in that order.
    usage: [Counter<u64>; 4],
    reasoning: Counter<u64>,
    cost: Counter<f64>,
    cache_misses: Counter<u64>,
    cache_lost: Counter<u64>,
    cache_lost_cost: Counter<f64>,
    tool_duration: Histogram<f64>,
    context: Counter<u64>,
    carried: Counter<u64>,
    carried_cost: Counter<f64>,
    run_duration: Histogram<f64>,
    run_model_calls: Histogram<f64>,
    run_tool_calls: Histogram<f64>,
}

impl InferenceMetrics {
    pub fn new(meter: &Meter) -> Self {
        let histogram =
            |(name, description): metric::Spec, unit: &'static str, buckets: Vec<f64>| {
                meter
                    .f64_histogram(name)
                    .with_description(description)
                    .with_unit(unit)
                    .with_boundaries(buckets)
                    .build()
            };
        let powers = |base: f64, count: i32| (0..count).map(|power| base.powi(power)).collect();
        let seconds = |spec| histogram(spec, "s", SECOND_BUCKETS.into());
        let counter = |(name, description): metric::Spec, unit: &'static str| {
            meter.u64_counter(name).with_description(description).with_unit(unit).build()
        };
        let tokens = |spec| counter(spec, "{token}");
        let dollars = |(name, description): metric::Spec| {
            meter.f64_counter(name).with_description(description).with_unit("{USD}").build()
        };
        Self {
            duration: seconds(metric::INFERENCE),
            old_duration: seconds(metric::INFERENCE_OLD),
            old_per_call: histogram(metric::TOKENS_PER_CALL_OLD, "{token}", powers(4.0, 14)),
            first_chunk: seconds(metric::FIRST_CHUNK),
            per_chunk: seconds(metric::PER_CHUNK),
            per_call: [metric::INPUT_PER_CALL, metric::OUTPUT_PER_CALL]
                .map(|spec| histogram(spec, "{token}", powers(4.0, 14))),
            usage: [metric::INPUT, metric::OUTPUT, metric::CACHE_READ, metric::CACHE_WRITE]
                .map(tokens),
            reasoning: tokens(metric::REASONING),
            cost: dollars(metric::COST),
            cache_misses: counter(metric::CACHE_MISSES, "{miss}"),
            cache_lost: tokens(metric::CACHE_LOST),
            cache_lost_cost: dollars(metric::CACHE_LOST_COST),
            tool_duration: seconds(metric::EXECUTE_TOOL),
            context: tokens(metric::CONTEXT),
            carried: tokens(metric::CARRIED),
            carried_cost: dollars(metric::CARRIED_COST),
            run_duration: histogram(metric::AGENT, "s", RUN_SECOND_BUCKETS.into()),
            run_model_calls: histogram(metric::AGENT_MODEL_CALLS, "{call}", powers(2.0, 10)),
            run_tool_calls: histogram(metric::AGENT_TOOL_CALLS, "{call}", powers(2.0, 10)),
        }
    }

    pub fn record_model_call(&self, call: &ModelCall, labels: &mut Labels) {
        let (usage, response) = (call.response.usage, &call.response);
        let mut attributes = agent::identify_model_call(call);
        attributes.text(names::ERROR_TYPE, agent::error_type(&call.ending).as_deref());
        let mut model = labels.bounded(&attributes);
        if let Some(seconds) = call.ending.seconds_since(call.request().began) {
            self.duration.record(seconds, &model);
            self.old_duration.record(seconds, &model);
        }
        for (histogram, tokens) in self.per_call.iter().zip([usage.input, usage.output]) {
            histogram.record(tokens.unwrap_or(0) as f64, &model);
        }

        model.retain(|label| label.key.as_str() != names::ERROR_TYPE);
        for (kind, tokens) in [("input", usage.input), ("output", usage.output)] {
            if let Some(tokens) = tokens {
                let labels = [&model[..], &[KeyValue::new(names::TOKEN_TYPE, kind)]].concat();
                self.old_per_call.record(tokens as f64, &labels);
            }
        }
        if let Some(wait) = agent::seconds_to_first_chunk(call) {
            self.first_chunk.record(wait, &model);
        }
        if !response.chunk_waits.is_empty() {
            let per_chunk = self.per_chunk.bind(&model);
            for (count, mean) in &response.chunk_waits {
                for _ in 0..*count {
                    per_chunk.record(f64::from(*mean));
                }
            }
        }
        if let Some(cost) = response.cost {
            let caller = call.opening.callers.as_ref().and_then(|callers| callers.tool.as_ref());
            let tool = caller.map(|tool| labels.tool(tool)).unwrap_or_default();
            self.cost.add(cost.total, &[&model[..], &tool].concat());
        }
        if let Some(miss) = &call.cache_miss {
            let cause =
                [&model[..], &[KeyValue::new(names::MISS_CAUSE, miss.cause.name())]].concat();
            self.cache_misses.add(1, &cause);
            self.cache_lost.add(miss.lost_tokens, &cause);
            if let Some(cost) = miss.lost_cost {
                self.cache_lost_cost.add(cost, &cause);
            }
        }
        if let Some(tokens @ 1..) = usage.reasoning {
            self.reasoning.add(tokens, &model);
        }

        model.push(KeyValue::new(names::MODALITY, "unknown"));
        for (counter, tokens) in
            self.usage.iter().zip([usage.input, usage.output, usage.cache_read, usage.cache_write])
        {
            if let Some(tokens @ 1..) = tokens {
                counter.add(tokens, &model);
            }
        }
        for (tool, carried) in &call.carried {
            let tool = labels.tool(tool);
            self.carried.add(carried.tokens, &tool);
            if let Some(cost) = carried.cost {
                self.carried_cost.add(cost, &tool);
            }
        }
    }

    pub fn record_tool_call(&self, header: &Header, call: &ToolCall, labels: &mut Labels) {
        // If no result was seen, the tool call's duration is not known.
        if call.ending.outcome != Outcome::Unobserved
            && let Some(seconds) = call.ending.seconds_since(call.opening.time)
        {
            let tool = labels.bounded(&agent::identify_tool_call(header, call));
            self.tool_duration.record(seconds, &tool);
        }
        if let Some(growth) = call.context {
            let mut tool = labels.tool(&call.opening.tool.name);
            tool.push(KeyValue::new(names::CONTEXT_METHOD, growth.method()));
            self.context.add(growth.tokens, &tool);
        }
    }

    pub fn record_run(&self, header: &Header, run: &AgentRun, labels: &mut Labels) {
        let agent = labels.bounded(&agent::identify_run(header, run));
        if let Some(seconds) = run.ending.seconds_since(run.start.time) {
            self.run_duration.record(seconds, &agent);
        }
        self.run_model_calls.record(run.totals.model_calls as f64, &agent);
        self.run_tool_calls.record(run.totals.tool_calls as f64, &agent);
    }
}
