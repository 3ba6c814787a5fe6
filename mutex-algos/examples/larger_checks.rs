//! The exhaustive checks that are too slow for the tests.
//!
//! ```text
//! cargo run --release -p rota-mutex-algos --example larger_checks
//! ```

use std::error::Error;

use mutex_algos::Builtin;
use mutex_algos::check::{Checked, Exhaustive};
use mutex_algos::lease_quorum::Config;

fn main() -> Result<(), Box<dyn Error>> {
    for &algorithm in Builtin::ALL {
        for &(nodes, entries) in sizes(algorithm) {
            let check = Exhaustive::new(nodes).entries(entries).reorder(!algorithm.needs().fifo());
            report(&format!("{algorithm}, {nodes} nodes × {entries}"), algorithm.check(&check)?)?;
        }
    }
    let two = Exhaustive::new(2).reorder(true).cancel(false);
    for (title, check) in [
        ("3 voters, reordering", two.clone().deliveries(Some(12))),
        ("3 voters, 2 ticks, a restart", two.restart(true).ticks(2).deliveries(Some(3))),
    ] {
        let checked = check.run_lease_quorum(Config::new(3)?)?;
        report(&format!("lease-quorum, {title}"), checked)?;
    }
    Ok(())
}

/// Nodes and the entries of each, within a few million states.
fn sizes(algorithm: Builtin) -> &'static [(usize, u8)] {
    match algorithm {
        Builtin::Lamport => &[(2, 5)],
        Builtin::LeaseQuorum => &[(2, 2)],
        Builtin::RicartAgrawala | Builtin::Maekawa => &[(3, 2)],
        Builtin::Central | Builtin::Raymond | Builtin::NaimiTrehel => &[(3, 3), (5, 1)],
        _ => &[(3, 2), (4, 1)],
    }
}

fn report(title: &str, checked: Checked) -> Result<(), Box<dyn Error>> {
    if let Some(run) = checked.counterexample {
        print!("{run}");
        return Err(format!("{title} has a counterexample").into());
    }
    println!("{title:44}{:9} states", checked.states);
    Ok(())
}
