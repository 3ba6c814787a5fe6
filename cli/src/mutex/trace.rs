//! `rota mutex trace`.

use std::fmt;
use std::path::PathBuf;

use clap::value_parser;
use mutex_algos::Builtin;
use mutex_algos::check::Stress;

use super::{Order, draw, print_transcript, title};
use crate::failure::Failure;
use crate::output::{save, takes_stdout};

/// Limits on a run, beyond which its transcript would have millions of lines.
pub(super) const MAX_NODES: i64 = 128;
pub(super) const MAX_ENTRIES: i64 = 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The algorithm
    #[arg(long, value_name = "A", ignore_case = true, value_parser = super::algorithm_parser())]
    algorithm: Builtin,
    /// How many nodes ask for the lock
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = value_parser!(u16).range(1..=MAX_NODES))]
    nodes: u16,
    /// How many times each node asks
    #[arg(long, value_name = "K", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_ENTRIES))]
    entries: u32,
    /// The seed of the schedule
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Let nodes cancel their requests
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    order: Order,
    #[command(flatten)]
    faults: Faults,
    /// Draw the run as a space-time diagram
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write the run as a log with vector clocks, which ShiViz reads
    #[arg(long, value_name = "FILE")]
    shiviz: Option<PathBuf>,
}

/// The faults of the links. `Display` writes them as flags.
#[derive(Debug, clap::Args)]
pub(super) struct Faults {
    /// The chance that a message is lost, from 0 to 1
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = chance)]
    loss: f64,
    /// The chance that a message is sent twice, from 0 to 1
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = chance)]
    duplication: f64,
    /// Run the algorithm over the link layer, which repairs loss, duplication and reordering
    #[arg(long)]
    link_layer: bool,
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    let Args { algorithm, nodes, seed, ref faults, .. } = *args;
    if args.svg.is_some() && args.svg == args.shiviz {
        return Err(Failure::input("--svg and --shiviz need different files"));
    }
    let reorder = args.order.reorders(algorithm);
    let stress = Stress::new(nodes.into()).entries(args.entries).cancel(args.cancel);
    let run =
        algorithm.replay(&faults.apply(stress.reorder(reorder)), seed).map_err(Failure::input)?;

    let title = format!("{}{}, seed {seed}", title(algorithm, nodes, reorder), faults.describe());
    draw(&run, &title, args.svg.as_deref())?;
    if let Some(path) = &args.shiviz {
        save(path, &run.trace.to_shiviz().map_err(Failure::input)?)?;
    }
    if !takes_stdout(args.svg.as_deref()) && !takes_stdout(args.shiviz.as_deref()) {
        print_transcript(&run)?;
    }
    let Some(violation) = run.violation else { return Ok(()) };
    let links_fall_short =
        faults.loss > 0.0 || faults.duplication > 0.0 || (reorder && algorithm.needs().fifo());
    Err(Failure::negative(if links_fall_short && !faults.link_layer {
        format!("{violation}; {algorithm} needs better links, and --link-layer provides them")
    } else {
        violation.to_string()
    }))
}

impl Faults {
    pub(super) fn apply(&self, stress: Stress) -> Stress {
        stress.loss(self.loss).duplication(self.duplication).link_layer(self.link_layer)
    }

    pub(super) fn describe(&self) -> String {
        let words = self.chances().map(|(name, chance)| format!(", {name} {chance}"));
        words.chain(self.link_layer.then(|| ", link layer".to_owned())).collect()
    }

    fn chances(&self) -> impl Iterator<Item = (&str, f64)> {
        let all = [("loss", self.loss), ("duplication", self.duplication)];
        all.into_iter().filter(|&(_, chance)| chance > 0.0)
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chances().try_for_each(|(name, chance)| write!(f, " --{name} {chance}"))?;
        f.write_str(if self.link_layer { " --link-layer" } else { "" })
    }
}

fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or("a chance is a number from 0 to 1, such as 0.2")
}
