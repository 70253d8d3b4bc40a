//! Works out what a model call costs.
//!
//! A price that the user gave comes first. Then come the list that the user stored, the list in the
//! `genai-prices` crate, and the few models in `recent`. A cost depends only on the call's records,
//! so pricing a recording later gives the same figure as pricing it live.

mod list;
mod own;
mod pass;
mod recent;
#[cfg(test)]
mod replay_tests;
mod repricer;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use genai_prices::Calculator;
pub use genai_prices::REMOTE_DATA_URL as LIST_URL;

pub use self::list::PriceList;
pub use self::own::Price;
use self::pass::Pass;
pub use self::repricer::Repricer;
use crate::record::model::{Cost, ModelRequest, ModelResponse};

type LoadList = Box<dyn FnOnce() -> Option<PriceList> + Send>;

/// Every source of prices. Clones share the stored list.
#[derive(Clone)]
pub struct Prices {
    own: Arc<[Price]>,
    stored: Arc<LazyLock<Option<PriceList>, LoadList>>,
}

impl Prices {
    /// `load_stored` is called at most once, when a list price is first needed. So a process that
    /// sees no model call never waits for it.
    pub fn new(
        own: Vec<Price>,
        load_stored: impl FnOnce() -> Option<PriceList> + Send + 'static,
    ) -> Self {
        Self { own: own.into(), stored: Arc::new(LazyLock::new(Box::new(load_stored))) }
    }

    /// Decodes the lists, which the first call would otherwise wait for.
    pub fn load(&self) {
        self.lists().for_each(drop);
    }

    /// Sets the response's cost. It has none unless each model's price, the input tokens and the
    /// output tokens are all known.
    pub fn price(&self, request: &ModelRequest, response: &mut ModelResponse) {
        let mut cost = None;
        let mut unpriced_advisor = None;
        if response.usage.input.is_some() && response.usage.output.is_some() {
            let (main, advisors) = Pass::all_of(request, response);
            cost = self.cost_of(request, &main);
            for advisor in &advisors {
                let more = self.cost_of(request, advisor);
                if cost.is_some() && more.is_none() {
                    unpriced_advisor = advisor.names.first().map(ToString::to_string);
                }
                cost = cost.zip(more).map(|(cost, more)| sum(cost, more));
            }
        }
        response.cost = cost;
        response.unpriced_advisor = unpriced_advisor;
    }

    /// Whether the user gave a price for any model that took part in the call.
    fn has_own_price(&self, request: &ModelRequest, response: &ModelResponse) -> bool {
        let (main, advisors) = Pass::all_of(request, response);
        advisors.iter().chain([&main]).any(|pass| self.own_price(pass).is_some())
    }

    fn own_price(&self, pass: &Pass) -> Option<&Price> {
        pass.names.iter().find_map(|name| self.own.iter().find(|price| price.covers(name)))
    }

    fn cost_of(&self, request: &ModelRequest, pass: &Pass) -> Option<Cost> {
        if let Some(price) = self.own_price(pass) {
            return with_alternatives(pass, |pass| Some(price.cost_of(pass.usage)));
        }
        pass.names.iter().find_map(|name| {
            self.lists().find_map(|list| {
                with_alternatives(pass, |pass| list::cost(list, request, name, pass))
            })
        })
    }

    fn lists(&self) -> impl Iterator<Item = &Calculator> {
        let stored = self.stored.iter().map(|list| &list.0);
        stored.chain([Calculator::bundled(), &recent::LIST])
    }
}

/// The user's prices, with no stored list.
impl From<Vec<Price>> for Prices {
    fn from(own: Vec<Price>) -> Self {
        Self::new(own, || None)
    }
}

impl Default for Prices {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// The cost of a pass, and what its input would have cost at the same rates with and without the
/// cache.
fn with_alternatives(pass: &Pass, cost_of: impl Fn(&Pass) -> Option<Cost>) -> Option<Cost> {
    let cost = cost_of(pass)?;
    let input_cost = |pass| cost_of(&pass).map(|cost| cost.input);
    Some(Cost {
        if_cached: input_cost(pass.all_cached()),
        if_uncached: input_cost(pass.uncached()),
        ..cost
    })
}

fn sum(first: Cost, second: Cost) -> Cost {
    let both = |first: Option<f64>, second: Option<f64>| Some(first? + second?);
    Cost {
        total: first.total + second.total,
        input: first.input + second.input,
        if_cached: both(first.if_cached, second.if_cached),
        if_uncached: both(first.if_uncached, second.if_uncached),
    }
}
