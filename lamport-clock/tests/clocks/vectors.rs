//! Vectors, held against the true happened-before relation of random runs.

use std::collections::BTreeSet;

use lamport_clock::{
    Causality, DottedVersionVector, Error, MAX_VECTOR_LEN, Timestamp, VectorClock, VersionVector,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const NODES: usize = 5;

/// The numbers of the events that something knows of.
type Past = BTreeSet<usize>;

fn relation(a: &Past, b: &Past) -> Causality {
    match (a.is_subset(b), b.is_subset(a)) {
        (true, true) => Causality::Equal,
        (true, false) => Causality::Before,
        (false, true) => Causality::After,
        (false, false) => Causality::Concurrent,
    }
}

fn vector(events: impl IntoIterator<Item = (u64, usize)>) -> VersionVector<usize> {
    let mut vector = VersionVector::new();
    events
        .into_iter()
        .for_each(|(count, node)| vector.insert(&Timestamp::new(count, node)).unwrap());
    vector
}

/// A replica's copy, the writes that it knows of, and those of them that some write had seen.
type Copy = (DottedVersionVector<usize, usize>, Past, Past);

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1988), ..Default::default() })]

    /// An event is local, or receives from any earlier one.
    #[test]
    fn stamps_compare_exactly_as_their_events_do(run in vec((0..NODES, any::<Option<Index>>()), 0..60)) {
        let mut nodes: Vec<_> = (0..NODES).map(|node| (VectorClock::new(node), Past::new())).collect();
        let mut events: Vec<(VersionVector<usize>, Past)> = Vec::new();
        for (node, sender) in run {
            let (clock, past) = &mut nodes[node];
            past.insert(events.len());
            let stamp = match sender.filter(|_| !events.is_empty()).map(|it| it.get(&events)) {
                Some((remote, their_past)) => {
                    past.extend(their_past);
                    clock.observe(remote)
                }
                None => clock.tick(),
            };
            events.push((stamp.unwrap().clone(), past.clone()));
        }
        let size = |vector: &VersionVector<usize>| vector.iter().map(|(_, count)| count as usize).sum::<usize>();
        for (a, a_past) in &events {
            for (b, b_past) in &events {
                prop_assert_eq!(a.compare(b), relation(a_past, b_past));
                prop_assert_eq!(a <= b, a_past.is_subset(b_past));
                let mut merged = a.clone();
                merged.merge(b).unwrap();
                prop_assert!(*a <= merged && *b <= merged);
                prop_assert_eq!(size(&merged), a_past.union(b_past).count());
                prop_assert_eq!(size(&a.intersection(b)), a_past.intersection(b_past).count());
            }
        }
    }

    /// A step takes any earlier state of any replica. It merges that, or writes as a client that has read it.
    #[test]
    fn a_copy_holds_exactly_the_writes_that_no_known_write_had_seen(
        run in vec((0..3_usize, any::<Index>(), any::<bool>()), 0..60),
    ) {
        let (mut replicas, mut states) = (vec![Copy::default(); 3], vec![Copy::default()]);
        for (number, (replica, source, is_write)) in run.into_iter().enumerate() {
            let ((copy, known, replaced), (theirs, their_known, their_replaced)) = (&mut replicas[replica], source.get(&states));
            known.extend(their_known);
            if is_write {
                copy.write(replica, theirs.context(), number).unwrap();
                known.insert(number);
                replaced.extend(their_known);
            } else {
                copy.merge(theirs).unwrap();
                replaced.extend(their_replaced);
            }
            prop_assert_eq!(copy.values().copied().collect::<Past>(), &*known - &*replaced);
            prop_assert_eq!(copy.compare(theirs), relation(known, their_known));
            prop_assert_eq!(&postcard::from_bytes::<DottedVersionVector<_, _>>(&postcard::to_stdvec(copy).unwrap()).unwrap(), &*copy);
            states.push(replicas[replica].clone());
        }
        let merged = |order: [usize; 3]| order.iter().fold(DottedVersionVector::new(), |mut all, &it| {
            all.merge(&replicas[it].0).unwrap();
            all
        });
        prop_assert_eq!(merged([0, 1, 2]), merged([2, 0, 1]));
    }
}

#[test]
fn the_serde_forms_are_compact_and_checked() {
    let (two, mut copy) = (vector([(300, 1), (5, 0), (0, 2)]), DottedVersionVector::new());
    assert_eq!(serde_json::to_string(&two).unwrap(), "[[5,0],[300,1]]");
    assert_eq!(postcard::to_stdvec(&two).unwrap(), [2, 5, 0, 172, 2, 1]);
    copy.write(0, &two, 'x').unwrap();
    assert_eq!(serde_json::to_string(&copy).unwrap(), r#"[[[6,0],[300,1]],[[6,0,"x"]]]"#);

    let read = |text: &str| {
        serde_json::from_str::<VersionVector<usize>>(text).map_err(|it| it.to_string())
    };
    assert_eq!(read("[[5,0],[300,1]]"), Ok(two));
    for text in ["[[5,1],[5,0]]", "[[5,0],[6,0]]", "[[0,0]]"] {
        assert!(read(text).unwrap_err().contains("each node once"), "{text}");
    }
    let list =
        |len| serde_json::to_string(&(0..len).map(|node| (1, node)).collect::<Vec<_>>()).unwrap();
    assert!(read(&list(MAX_VECTOR_LEN)).is_ok());
    assert!(read(&list(MAX_VECTOR_LEN + 1)).unwrap_err().contains("at most 4096"));
    for text in ["[[[1,0]],[[2,0,7]]]", "[[[1,0]],[[1,0,7],[1,0,8]]]"] {
        assert!(serde_json::from_str::<DottedVersionVector<u8, u8>>(text).is_err(), "{text}");
    }
}

#[test]
fn a_call_past_a_limit_is_refused_and_changes_nothing() {
    let (full, extra) = (vector((0..MAX_VECTOR_LEN).map(|node| (1, node))), MAX_VECTOR_LEN);
    let mut merged = full.clone();
    assert_eq!(merged.merge(&vector([(9, 0), (1, extra)])), Err(Error::TooManyNodes));
    assert_eq!(merged.insert(&Timestamp::new(1, extra)), Err(Error::TooManyNodes));
    assert_eq!(merged, full);

    let mut clock = VectorClock::new(extra);
    assert_eq!(clock.observe(&full), Err(Error::TooManyNodes));
    assert!(matches!(
        clock.observe(&vector([(u64::MAX - 1, extra)])),
        Err(Error::JumpTooLarge { .. })
    ));
    assert!(clock.vector().is_empty());
    assert_eq!(VectorClock::resume(0, vector([(u64::MAX, 0)])).tick(), Err(Error::Overflow));

    let (mut copy, mut other, none) =
        (DottedVersionVector::new(), DottedVersionVector::new(), vector([]));
    (0..MAX_VECTOR_LEN).for_each(|_| _ = copy.write(0, &none, ()).unwrap());
    other.write(1, &none, ()).unwrap();
    let before = copy.clone();
    assert_eq!(copy.write(0, &none, ()), Err(Error::TooManySiblings));
    assert_eq!(copy.merge(&other), Err(Error::TooManySiblings));
    assert_eq!(copy, before);
    copy.write(0, before.context(), ()).unwrap();
    assert_eq!(copy.values().len(), 1);
}
