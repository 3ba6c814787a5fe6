//! A trace as a log with vector clocks, which ShiViz draws and searches.

use std::collections::BTreeMap;
use std::fmt::Write;

use lamport_clock::VectorClock;

use crate::{Action, Step, Trace};

/// Each line has a counter for each node, and ShiViz is slow with more.
const MAX_STEPS: usize = 20_000;

/// ShiViz takes a file's first line as its parser, and its second as the delimiter of runs.
const HEADER: &str = "(?<host>\\S+) (?<clock>{[^}]*}) (?<event>.*)\n\n";

/// A trace has more steps than [`Trace::to_shiviz`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a log for ShiViz has at most {MAX_STEPS} steps, and this run has {0}")]
pub struct LogTooLong(usize);

impl Trace {
    /// The steps as a file for ShiViz: each with its node, its vector clock and its text.
    ///
    /// # Errors
    ///
    /// If there are more than 20,000 steps.
    #[expect(clippy::missing_panics_doc, reason = "a simulation has no more nodes than a vector")]
    pub fn to_shiviz(&self) -> Result<String, LogTooLong> {
        if self.steps().len() > MAX_STEPS {
            return Err(LogTooLong(self.steps().len()));
        }
        let (mut log, mut clocks, mut sent) = (HEADER.to_owned(), BTreeMap::new(), BTreeMap::new());
        for Step { at, node, action } in self.steps() {
            let clock = clocks.entry(node).or_insert_with(|| VectorClock::new(node));
            let vector = match action {
                Action::Receive { id, .. } if let Some(remote) = sent.get(id) => {
                    clock.observe(remote)
                }
                _ => clock.tick(),
            };
            let vector = vector.expect("the nodes and the steps are within a vector's limits");
            if let Action::Send { id, .. } = action {
                sent.insert(id, vector.clone());
            }
            let counters: Vec<_> =
                vector.iter().map(|(of, count)| format!("\"node{of}\":{count}")).collect();
            // JavaScript ends a line at any of these.
            let text = action.to_string().replace(['\n', '\r', '\u{2028}', '\u{2029}'], " ");
            let time = at.map(|at| format!(" (at {at:?})")).unwrap_or_default();
            let _ = writeln!(log, "node{node} {{{}}} {text}{time}", counters.join(","));
        }
        Ok(log)
    }
}
