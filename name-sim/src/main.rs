//! Runs real name servers and clients, Raft and storage included, under seeded faults in virtual time.
//!
//! Each seed has a process of its own. All randomness in that process comes from the seed, that of
//! tokio and openraft too, so a run can be repeated exactly.

#![forbid(unsafe_code)]

mod clients;
mod faults;
mod history;
mod run;
mod world;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::{env, io, thread};

use clap::Parser;

/// Runs name servers under seeded faults, and checks that every history is linearizable.
#[derive(Debug, Parser)]
struct Args {
    /// How many seeds to run
    #[arg(long, default_value_t = 10_000)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Run only this seed, in this process
    #[arg(long, conflicts_with_all = ["seeds", "first"])]
    seed: Option<u64>,
    /// With --seed, print the faults, the operations and the servers' logs
    #[arg(long, requires = "seed")]
    trace: bool,
    /// Make the reads stale ones, which the check should find out
    #[arg(long)]
    stale: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let Some(seed) = args.seed else { return run_all(&args) };
    match run::run(seed, args.stale, args.trace) {
        Ok(counts) => {
            for (what, count) in counts {
                println!("{count} {what}");
            }
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprintln!("{failure}");
            ExitCode::FAILURE
        }
    }
}

fn run_all(args: &Args) -> ExitCode {
    let seeds = Mutex::new(args.first..args.first.saturating_add(args.seeds));
    let totals = Mutex::new(BTreeMap::<String, u64>::new());
    let work = || {
        while let Some(seed) = { world::locked(&seeds).next() } {
            let counts = run_apart(seed, args.stale).unwrap_or_else(|failure| {
                println!("seed {seed}: {failure}");
                "1 seeds failed".into()
            });
            for (count, what) in counts.lines().filter_map(|line| line.split_once(' ')) {
                *world::locked(&totals).entry(what.into()).or_default() +=
                    count.parse().unwrap_or(0);
            }
        }
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let totals = world::locked(&totals);
    totals
        .iter()
        .filter(|(what, _)| *what != run::DIGEST)
        .for_each(|(what, count)| println!("{count:>10} {what}"));
    if totals.contains_key("seeds failed") { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// What the process for `seed` has printed.
fn run_apart(seed: u64, is_stale: bool) -> io::Result<String> {
    let mut command = Command::new(env::current_exe()?);
    let output =
        command.args(["--seed", &seed.to_string()]).args(is_stale.then_some("--stale")).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
