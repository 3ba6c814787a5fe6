//! What Lamport time cannot tell, and a vector clock can: whether an edit knew of another.
//!
//! Ana and Ben each edit a page. In one story Ben has read Ana's edit, and in the other he has not.
//! The Lamport stamps of the two edits are the same in both stories. The vectors are not.

use lamport_clock::{Causality, Clock, Error, LamportClock, Timestamp, VectorClock};

fn main() -> Result<(), Error> {
    for ben_has_read in [true, false] {
        let (stamps, causality) = story(ben_has_read)?;
        println!("Ben has read Ana's edit: {ben_has_read}");
        println!("  Lamport stamps: {} < {}", stamps[0], stamps[1]);
        println!("  vectors:        {causality:?}");
    }
    Ok(())
}

/// The Lamport stamps of the two edits, and what their vectors say.
fn story(ben_has_read: bool) -> Result<([Timestamp<&'static str>; 2], Causality), Error> {
    let mut ana = (LamportClock::new("ana"), VectorClock::new("ana"));
    let mut ben = (LamportClock::new("ben"), VectorClock::new("ben"));

    let first = (ana.0.tick()?, ana.1.tick()?);
    if ben_has_read {
        ben.0.observe(&first.0)?;
        ben.1.observe(first.1)?;
    } else {
        // He is busy with something else.
        for _ in 0..2 {
            ben.0.tick()?;
            ben.1.tick()?;
        }
    }
    let second = (ben.0.tick()?, ben.1.tick()?);
    Ok(([first.0, second.0], first.1.compare(second.1)))
}

#[test]
fn only_the_vectors_tell_the_stories_apart() -> Result<(), Error> {
    let (read, unread) = (story(true)?, story(false)?);
    assert_eq!(read.0, unread.0);
    assert_eq!((read.1, unread.1), (Causality::Before, Causality::Concurrent));
    Ok(())
}
