//! Traces as logs for ShiViz.

use protocol_sim::Config;

use crate::probe::{A, B, C, Do, finish, ms, probes, send_all};

#[test]
fn a_receipt_carries_the_vector_of_its_send() {
    let mut sim = probes(Config::new(3).delay(ms(1)..=ms(1)).trace(true));
    for (from, to) in [(A, B), (B, C)] {
        sim.command(from, Do::Send(to, 7)).unwrap();
        finish(&mut sim);
    }
    let expected = r#"(?<host>\S+) (?<clock>{[^}]*}) (?<event>.*)

node0 {"node0":1} starts (at 0ns)
node1 {"node1":1} starts (at 0ns)
node2 {"node2":1} starts (at 0ns)
node0 {"node0":2} is told Send(node 1, 7) (at 0ns)
node0 {"node0":3} sends #1 to 1: 7 (at 0ns)
node1 {"node0":3,"node1":2} gets #1 from 0: 7 (at 1ms)
node1 {"node0":3,"node1":3} emits Message(node 0, 7) (at 1ms)
node1 {"node0":3,"node1":4} is told Send(node 2, 7) (at 1ms)
node1 {"node0":3,"node1":5} sends #2 to 2: 7 (at 1ms)
node2 {"node0":3,"node1":5,"node2":2} gets #2 from 1: 7 (at 2ms)
node2 {"node0":3,"node1":5,"node2":3} emits Message(node 1, 7) (at 2ms)
"#;
    assert_eq!(sim.trace().to_shiviz().unwrap(), expected);

    send_all(&mut sim, A, B, 0..10_000);
    assert!(sim.trace().to_shiviz().is_err());
}
