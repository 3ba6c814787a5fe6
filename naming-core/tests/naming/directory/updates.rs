//! Batches, conditions, moves, and copies that follow a log.

use std::mem::discriminant;
use std::time::Duration;

use allocation_counter::measure;
use naming_core::{
    Binding, CaseRule, Change, Directory, Error, Filter, Namespace, Rights, Search, Update,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::random::{self, Operation};
use super::{Built, apply, name, names};

/// The namespace is itself checked against a flat map, in `model.rs`.
#[test]
fn random_batches_do_what_their_operations_do_to_a_namespace_or_nothing() {
    let (mut applied, mut undone) = (0, 0);
    for seed in 0..150 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let case = [CaseRule::Sensitive, CaseRule::Insensitive][seed as usize % 2];
        let mut model = Namespace::with_case_rule(case);
        let [mut directory, mut by_commits, mut by_updates] =
            [(); 3].map(|()| Directory::with_top("/", case).unwrap());
        directory.add_index("k").unwrap();
        for step in 0..200 {
            let operations: Vec<_> =
                (0..rng.random_range(1..4)).map(|_| Operation::new(rng)).collect();
            let update = operations.iter().fold(Update::new(), |update, it| it.add_to(update));
            let (before, mut tried) = (directory.clone(), model.clone());
            let place = format_args!("seed {seed}, step {step}: {update:?} on {before:?}");
            let expected = operations.iter().try_for_each(|it| it.perform(&mut tried));
            match (directory.apply(Duration::ZERO, &update), expected) {
                (Ok(commit), Ok(())) => {
                    (model, applied) = (tried, applied + 1);
                    by_commits.replay(&through_postcard(&commit)).unwrap();
                    by_updates.apply(Duration::ZERO, &through_postcard(&update)).unwrap();
                }
                (Err(error), Err(expected)) => {
                    assert_same_kind(&error, &expected, place);
                    assert_eq!(directory, before, "{place}");
                    undone += usize::from(tried != model);
                }
                // The namespace takes an alias that leads nowhere for an obstacle; a directory
                // creates its target, since another server may hold the alias.
                (got, Err(Error::DanglingAlias { .. })) => {
                    assert!(
                        got.is_ok() && format!("{update:?}").contains("CreateContextAll"),
                        "{place}"
                    );
                    directory.clone_from(&before);
                }
                (got, expected) => panic!("{got:?} but {expected:?} at {place}"),
            }
            assert_eq!(directory.names(), &model, "{place}");
            assert!(directory == by_commits && directory == by_updates, "{place}");

            let (asked, view) = (random::name(rng), directory.view(&Rights::READ));
            let addresses = view.resolve(&asked).map(|record| record.addresses().to_vec());
            assert_eq!(addresses.ok().as_deref(), model.resolve(&asked).ok(), "{place}");
            assert_eq!(view.synonyms(&asked).ok(), model.synonyms(&asked).ok(), "{place}");
            let search = Search::new(Filter::equals_exactly("k", [1]));
            let found = view.search("/", &search).unwrap().entries.into_iter().map(|it| it.name);
            assert!(found.eq(
                model.search("/", &search).unwrap().entries.iter().map(naming_core::Entry::name)
            ));
        }
        assert_eq!(through_postcard(&directory), directory);
    }
    assert!(applied > 3000 && undone > 3000, "{applied} applied, {undone} undone");
}

fn assert_same_kind(got: &Error, expected: &Error, place: std::fmt::Arguments<'_>) {
    let is_same = match expected {
        Error::DanglingAlias { .. } => true,
        Error::AliasLoop { .. } => {
            matches!(got, Error::AliasLoop { .. } | Error::TooManyAliases { .. })
        }
        _ => discriminant(got) == discriminant(expected),
    };
    assert!(is_same, "{got:?} but {expected:?} at {place}");
}

fn through_postcard<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    postcard::from_bytes(&postcard::to_stdvec(value).unwrap()).unwrap()
}

#[test]
fn moving_qa_to_dev_qa_is_one_commit_and_leaves_qa2_alone() {
    let mut directory = Directory::new();
    for context in ["/qa", "/qa2", "/dev"] {
        apply(&mut directory, Update::new().create_context_all(context)).unwrap();
    }
    apply(&mut directory, Update::new().bind("/qa/db", 1).and_then(|it| it.bind("/qa2/db", 2)))
        .unwrap();
    let qa2 = directory.view(&Rights::READ).lookup("/qa2/db").unwrap();

    let into_itself = apply(&mut directory, Update::new().rename("/qa", "/qa/inner"));
    assert_eq!(into_itself, Err(Error::MoveIntoItself { at: name("/qa/inner") }));
    let commit = apply(&mut directory, Update::new().rename("/qa", "/dev/qa")).unwrap();
    let changes: Vec<_> = commit
        .changes
        .iter()
        .map(|it| (matches!(it, Change::Put(_)), it.name().to_string()))
        .collect();
    let expected = [(false, "/qa/db"), (false, "/qa"), (true, "/dev/qa"), (true, "/dev/qa/db")];
    assert_eq!(changes, expected.map(|(is_put, name)| (is_put, name.to_owned())));
    assert_eq!(names(&directory), ["/dev", "/dev/qa", "/dev/qa/db", "/qa2", "/qa2/db"]);
    assert_eq!(directory.view(&Rights::READ).lookup("/qa2/db"), Ok(qa2));
}

#[test]
fn an_update_may_depend_on_a_version() {
    let mut directory = Directory::new();
    let set = |version, address| Update::new().expect("/db", version)?.rebind("/db", address);
    let changed = Err(Error::Changed { at: name("/db") });
    let first = apply(&mut directory, set(None, 1)).unwrap().revision;
    assert_eq!(apply(&mut directory, set(None, 2)), changed);
    apply(&mut directory, Update::new().bind("/other", 0)).unwrap();
    let second = apply(&mut directory, set(Some(first), 3)).unwrap().revision;
    assert_eq!(apply(&mut directory, set(Some(first), 4)), changed);
    assert_eq!(directory.view(&Rights::READ).lookup("/db").unwrap().version, second);

    // An entry that looks the same is not the same.
    apply(&mut directory, Update::new().unbind("/db").and_then(|it| it.bind("/db", 3))).unwrap();
    assert_eq!(apply(&mut directory, set(Some(second), 5)), changed);
}

#[test]
fn a_commit_is_replayed_only_in_its_turn_and_only_as_a_whole() {
    let (mut original, mut copy) = (Directory::new(), Directory::new());
    let first = apply(&mut original, Update::new().create_context_all("/a")).unwrap();
    let mut second = apply(&mut original, Update::new().bind("/a/b", 1)).unwrap();
    assert_eq!(copy.replay(&second), Err(Error::OutOfSequence));
    copy.replay(&first).unwrap();
    assert_eq!(copy.replay(&first), Err(Error::OutOfSequence));
    second.changes.push(Change::Removed(name("/a")));
    assert_eq!(copy.replay(&second), Err(Error::NotEmpty { at: name("/a") }));
    assert_eq!((names(&copy), copy.revision()), (vec!["/a".to_owned()], first.revision));
}

#[test]
fn a_directory_keeps_to_its_own_part_of_the_namespace() {
    let mut directory = Directory::with_top("/eu", CaseRule::Sensitive).unwrap();
    apply(&mut directory, Update::new().bind_to("/eu/zrh", Binding::Delegation(vec![7.into()])))
        .unwrap();
    let delegated = Err(Error::Delegated { at: name("/eu/zrh") });
    assert_eq!(
        apply(&mut directory, Update::new().bind("/us", 1)),
        Err(Error::Outside { at: name("/us") })
    );
    assert_eq!(
        apply(&mut directory, Update::new().unbind("/eu")),
        Err(Error::Outside { at: name("/eu") })
    );
    assert_eq!(apply(&mut directory, Update::new().bind("/eu/zrh/db", 1)), delegated);
    assert_eq!(apply(&mut directory, Update::new().rename("/eu/zrh", "/eu/gva")), delegated);
    assert_eq!(directory.names().resolve("/eu/zrh/db").err(), delegated.err());
    assert_eq!(through_postcard(&directory), directory);
    apply(&mut directory, Update::new().unbind("/eu/zrh")).unwrap();
}

#[test]
fn one_update_moves_at_most_64_contexts() {
    let mut directory = Directory::new();
    apply(&mut directory, Update::new().create_context_all("/0")).unwrap();
    let moves = |count| {
        (0..count)
            .try_fold(Update::new(), |it, n: u32| it.rename(n.to_string(), (n + 1).to_string()))
    };
    assert_eq!(apply(&mut directory, moves(65)), Err(Error::TooManyMoves));
    apply(&mut directory, moves(64)).unwrap();
}

#[test]
fn a_long_batch_does_not_copy_a_large_entry_again_and_again() -> Result<(), Error> {
    let mut directory = Directory::new();
    directory.add_index("member")?;
    let members = (0..2500).map(|number| number.to_string());
    apply(
        &mut directory,
        Update::new().bind("/a", 0)?.set_attribute_values("/a", "member", members),
    )?;
    // A copy of the entry takes an allocation for each of its values.
    let mut allocations = |update: Built, expected| {
        measure(|| assert_eq!(apply(&mut directory, update).map(drop), expected)).count_total
    };
    let [one, many] = [1, 200].map(|count| {
        allocations((0..count).try_fold(Update::new(), |all, _| all.rebind("/a", 1)), Ok(()))
    });
    assert!(many < 2 * one, "{one} allocations for one rebind, and {many} for 200");

    // A move must copy the entry, so an update gives up after a fixed number of them.
    let there_and_back = |all: Update<u8>, _| all.rename("/a", "/b")?.rename("/b", "/a");
    let [few, many] = [40, 400].map(|count| {
        allocations((0..count).try_fold(Update::new(), there_and_back), Err(Error::TooManyMoves))
    });
    assert!(many < 2 * few, "{few} allocations for 80 moves, and {many} for 800");
    assert_eq!(directory.names().resolve("/a")?, [1]);
    Ok(())
}

#[test]
fn only_a_context_or_a_free_name_is_ensured_as_a_context() -> Result<(), Error> {
    let mut directory = Directory::new();
    apply(
        &mut directory,
        Update::new().ensure_context("/c")?.bind("/c/a", 1)?.bind_alias("/l", "/c"),
    )?;
    let before = directory.names().clone();
    apply(&mut directory, Update::new().ensure_context("/")?.ensure_context("/c"))?;
    assert_eq!(*directory.names(), before);
    for other in ["/l", "/c/a"] {
        let refusal = apply(&mut directory, Update::new().ensure_context(other));
        assert_eq!(refusal, Err(Error::NotAContext { at: name(other) }));
    }
    let orphan = apply(&mut directory, Update::new().ensure_context("/x/y"));
    assert_eq!(orphan, Err(Error::NotFound { at: name("/x") }));
    Ok(())
}

#[test]
fn an_overwrite_keeps_a_context_that_holds_entries() -> Result<(), Error> {
    let mut directory = Directory::new();
    let contexts = Update::new().create_context_all("/full")?.create_context_all("/empty")?;
    apply(&mut directory, contexts.bind("/full/a", 1))?;
    for name in ["/full", "/empty", "/new"] {
        apply(&mut directory, Update::new().overwrite(name, Binding::Object(vec![2])))?;
    }
    let binding = |label| directory.names().root().child(label).map(|entry| entry.binding());
    assert_eq!(binding("full"), Some(Binding::Context(vec![2])));
    assert_eq!(
        [binding("empty"), binding("new")],
        [(); 2].map(|()| Some(Binding::Object(vec![2])))
    );
    assert_eq!(binding("full/a"), None, "a label is no path");

    let alias = Update::new().overwrite("/full", Binding::Alias(name("/new")));
    assert_eq!(apply(&mut directory, alias), Err(Error::IsAContext { at: name("/full") }));
    Ok(())
}

#[test]
fn a_condition_on_an_attribute_ignores_the_rest_of_the_entry() {
    let mut directory = Directory::new();
    let bind = || Update::new().bind("/a", 1)?.set_attribute("/a", "owner", "x");
    apply(&mut directory, bind()).unwrap();
    apply(&mut directory, Update::new().add_address("/a", 2)).unwrap();
    let expecting = |name, key, value| Update::new().expect_attribute(name, key, value);
    assert!(apply(&mut directory, expecting("/a", "owner", "x")).unwrap().changes.is_empty());
    for (at, key, value) in [("/a", "owner", "X"), ("/a", "other", "x"), ("/b", "owner", "x")] {
        let outcome = apply(&mut directory, expecting(at, key, value));
        assert_eq!(outcome, Err(Error::Changed { at: name(at) }));
    }
    // Otherwise a caller that may only write could guess at values.
    let guess = expecting("/a", "owner", "x").unwrap();
    let outcome = directory.apply_as(&naming_core::Rights::BIND, Duration::ZERO, &guess);
    assert_eq!(outcome, Err(Error::Denied { at: name("/a") }));

    apply(&mut directory, Update::new().add_attribute_value("/a", "owner", "y")).unwrap();
    assert_eq!(apply(&mut directory, Ok(guess)), Err(Error::Changed { at: name("/a") }));
}
