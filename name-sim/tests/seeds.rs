//! A few seeds of the simulation.

use std::process::{Command, Output};

fn simulate(arguments: &str) -> (Output, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_name-sim")).args(arguments.split(' ')).output().unwrap();
    let text = String::from_utf8_lossy(&[&*output.stdout, &*output.stderr].concat()).into_owned();
    (output, text)
}

#[test]
fn every_history_is_linearizable_under_each_kind_of_fault() {
    let (output, text) = simulate("--seeds 6");
    assert!(output.status.success(), "{text}");
    for fault in [
        "crashes",
        "stops",
        "partitions",
        "slow links",
        "hung disks",
        "clock steps",
        "changes of members",
    ] {
        assert!(text.contains(fault), "{text}");
    }
}

#[test]
fn the_check_finds_stale_reads() {
    let (output, text) = simulate("--seeds 2 --stale");
    assert!(!output.status.success() && text.contains("is not linearizable"), "{text}");
}

#[test]
fn a_seed_gives_the_same_history_each_time() {
    let [first, second] = ["--seed 3"; 2].map(|it| simulate(it).1);
    assert!(first.contains("digest") && first == second, "{first}\n{second}");
}
