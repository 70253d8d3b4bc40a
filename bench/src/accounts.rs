//! Checks that each span of a soak either reached the collector or was counted as lost.

use anyhow::{Result, ensure};

use crate::script::Script;
use crate::sink::Tally;
use crate::subject::Transport;

pub struct Accounts {
    pub transport: Transport,
    pub calls: u64,
    /// How many the upstream accepted.
    pub connections: u64,
    /// All that toolspan printed on stderr.
    pub notices: String,
    pub has_metrics: bool,
}

impl Accounts {
    pub fn check(&self, tally: &Tally) -> Result<()> {
        let calls = self.calls;
        let cancellations =
            (0..calls).filter_map(|id| Script::Mixed.cancellation(id)).count() as u64;
        // An outage loses toolspan's own spans like any other.
        let own = match self.transport {
            Transport::Stdio => 1,
            Transport::Http => self.connections,
            Transport::Https => 0,
        };
        print!("{}", self.notices);
        println!(
            "Spans exported: {} of {calls} calls ({} without an outcome), {} of {cancellations} cancellations, {} of {own} of toolspan's own",
            tally.calls, tally.unobserved, tally.notifications, tally.own
        );
        let (lost, dropped) = (self.lost_in_notices(), tally.counter("toolspan.spans.dropped"));
        println!("Counted as lost: {lost} in the notices, and {dropped} in the metric");
        let due = calls + cancellations + own;
        let accounted = tally.calls + tally.notifications + tally.own + lost;
        ensure!(accounted == due, "that adds up to {accounted}, and not to {due}");
        ensure!(!self.has_metrics || dropped == lost, "the metric and the notices differ");
        Ok(())
    }

    fn lost_in_notices(&self) -> u64 {
        let count = |line: &str| {
            let (count, _) = line.strip_prefix("toolspan: lost ")?.split_once(' ')?;
            count.replace(',', "").parse::<u64>().ok()
        };
        self.notices.lines().filter_map(count).sum()
    }
}
