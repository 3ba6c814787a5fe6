//! A draft against the same update applied in place, and the size of a directory.

use std::sync::Arc;
use std::time::Duration;

use naming_core::{Binding, CaseRule, Change, Directory, Draft, Error, Name, Rights, Update};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::random::{self, Operation};
use super::{apply, name};

const NOW: Duration = Duration::from_secs(1);

fn random_update(rng: &mut ChaCha8Rng, most: usize) -> Update<u8> {
    (0..rng.random_range(1..=most)).fold(Update::new(), |update, _| {
        let at = random::name(rng);
        let update = match rng.random_range(0..24) {
            0 => update.overwrite(at, Binding::Object(vec![7])),
            1 => update.overwrite(at, Binding::Context(vec![7])),
            2 => update.ensure_context(at),
            3 => update.expect(at, None),
            4 => update.lease_until(at, Duration::from_secs(rng.random_range(5..7))),
            _ => Ok(Operation::new(rng).add_to(update)),
        };
        update.unwrap()
    })
}

fn random_directory(rng: &mut ChaCha8Rng) -> Directory<u8> {
    let mut directory = Directory::with_top("/", CaseRule::Insensitive).unwrap();
    directory.add_index("k").unwrap();
    for _ in 0..rng.random_range(0..30) {
        _ = directory.apply(NOW, &random_update(rng, 1));
    }
    directory
}

fn draft_of(base: &Directory<u8>, update: &Update<u8>) -> Result<Draft<u8>, Error> {
    let mut parts = update.clone().into_parts(1);
    parts.try_fold(Draft::new(Arc::new(base.clone())), |it, part| {
        it.apply_as(&Rights::all(), NOW, &part)
    })
}

#[test]
fn a_draft_gives_what_the_update_gives_in_place_and_within_its_bounds() {
    let mut successes = 0;
    for seed in 0..4000 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (base, update) = (random_directory(rng), random_update(rng, 3));
        let mut expected = base.clone();
        let (commit, draft) = match (expected.apply(NOW, &update), draft_of(&base, &update)) {
            (Ok(commit), Ok(draft)) => (commit, draft),
            (commit, draft) => {
                assert_eq!(commit.err(), draft.err(), "seed {seed}");
                assert_eq!(expected.size(), base.size(), "seed {seed}");
                continue;
            }
        };
        successes += 1;
        assert!(draft.cost() / 4 <= base.estimate_cost(NOW, &update, usize::MAX), "seed {seed}");
        assert!(draft.size() <= base.size() + base.max_growth(&update), "seed {seed}");
        let large = draft.finish();
        assert_eq!((&*large.before, &*large.after), (&base, &expected), "seed {seed}");

        let mut measured = expected.clone();
        measured.measure_addresses(|_| 0);
        assert_eq!([large.after.size(), expected.size()], [measured.size(); 2], "seed {seed}");

        let found: Vec<_> = large.subtrees().flat_map(|top| large.changes_within(top)).collect();
        let mut listed = commit.changes.iter().filter(|it| !matches!(it, Change::Renewed(..)));
        assert!(listed.all(|it| found.contains(it)), "seed {seed}");
        assert!(found.iter().all(|it| commit.changes.contains(it)), "seed {seed}");
    }
    assert!(successes > 500, "{successes}");
}

#[test]
fn a_rebased_draft_is_the_draft_of_the_newer_directory() {
    let (mut rebased, mut refused) = (0, 0);
    for seed in 0..20_000 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (mut directory, update) = (random_directory(rng), random_update(rng, 2));
        let (Ok(draft), before) = (draft_of(&directory, &update), directory.revision()) else {
            continue;
        };
        for _ in 0..4 {
            _ = directory.apply(NOW, &random_update(rng, 1));
        }
        let Some(draft) = draft.rebase(Arc::new(directory.clone())) else {
            refused += 1;
            continue;
        };
        rebased += usize::from(directory.revision() != before);
        assert_eq!(directory.apply(NOW, &update).err(), None, "seed {seed}");
        let after = draft.finish().after;
        assert_eq!((&*after, after.size()), (&directory, directory.size()), "seed {seed}");
    }
    assert!(rebased > 500 && refused > 500, "{rebased} and {refused}");
}

#[test]
fn a_large_commit_restarts_only_the_watches_that_it_may_concern() {
    let mut directory = Directory::new();
    let start = apply(&mut directory, Update::new().create_context_all("/big")).unwrap().revision;
    let bind = |all: Update<u8>, number| all.bind(format!("/big/{number}"), 1).unwrap();
    let after = draft_of(&directory, &(0..3000).fold(Update::new(), bind)).unwrap().finish().after;
    let watch = |at| after.view(&Rights::READ).changes(at, Some(start)).map(|it| it.revision);
    assert_eq!(watch("/other"), Ok(after.revision()));
    for at in ["/", "/big", "/big/7"] {
        assert_eq!(watch(at), Err(Error::StartAgain));
    }
    assert!(after.commits_after(start).is_err() && directory.names().len() == 1);
}

#[test]
fn a_full_directory_refuses_only_what_makes_it_grow() {
    let mut directory = Directory::new();
    apply(&mut directory, Update::new().bind("/a", 1).and_then(|it| it.bind("/b", 1))).unwrap();
    directory.limit_size(1);
    let before = directory.clone();
    for growth in [Update::new().bind("/c", 1), Update::new().set_attribute("/a", "k", "v")] {
        assert_eq!(apply(&mut directory, growth), Err(Error::ZoneFull { limit: 1 }));
    }
    assert_eq!(directory, before);
    for other in [
        Update::new().rebind("/a", 2),
        Update::new().rename("/a", "/c"),
        Update::new().unbind("/b"),
    ] {
        apply(&mut directory, other).unwrap();
    }
    assert_eq!(
        directory.records().map(|it| it.name).collect::<Vec<_>>(),
        [Name::root(), name("/c")]
    );
}
