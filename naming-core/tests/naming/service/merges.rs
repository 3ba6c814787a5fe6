//! Seeded writes and faults in a symmetric zone, held against a model that knows who had seen what.
//!
//! The model uses no stamp and no version vector. Each update binds a marker, so the markers at a
//! server say which updates it had seen. Each value is the number of its update, and so is unique.

use std::collections::{BTreeMap, BTreeSet};

use naming_core::service::{Command, Conflict, Field, Value};
use naming_core::{Binding, Directory, Name, Rights, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::conflicts::conflicts_at;
use super::faults::{SERVERS, faulty_links, heal, inject_fault, seeds};
use super::models::{contents, markers, with_marker};
use super::world::{Plan, World, ms, name, zone};

const NAMES: [&str; 5] = ["/a", "/b", "/a/x", "/a/y", "/a/x/z"];

/// What an update did to one field. `None` for the field means all of them.
#[derive(Debug)]
struct Write {
    update: usize,
    seen: BTreeSet<usize>,
    name: Name,
    field: Option<Field>,
    effect: Effect,
    /// All servers had it before one forgot it. A removal may then be gone, and so not listed as lost.
    is_settled: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    /// It gives the field the update's number.
    Value,
    Removal,
    /// It makes a context with no address.
    Context,
    /// It may write the field again as it was shown: a context that stood only for the entries below it.
    MayKeep,
}

impl Write {
    fn replaces(&self, other: &Self, field: &Field) -> bool {
        self.name == other.name
            && self.seen.contains(&other.update)
            && self.field.as_ref().is_none_or(|it| it == field)
    }
}

/// Applies a random update at `server`, and returns its writes.
fn write(world: &mut World, server: NodeId, number: usize, rng: &mut ChaCha8Rng) -> Vec<Write> {
    let (target, key) = (name(NAMES.choose(rng).unwrap()), *["k", "l"].choose(rng).unwrap());
    let (update, attribute) = (Update::new(), Field::Attribute(key.into()));
    let (update, field, effect) = match rng.random_range(0..10) {
        0..3 => {
            let parents = update.create_context_all(target.parent().unwrap()).unwrap();
            (
                parents.overwrite(&target, Binding::Object(vec![number as u32])),
                Field::Binding,
                Effect::Value,
            )
        }
        3 => (update.unbind_recursive(&target), Field::Binding, Effect::Removal),
        4 => (update.remove_attribute(&target, key), attribute, Effect::Removal),
        _ => (update.set_attribute(&target, key, number.to_string()), attribute, Effect::Value),
    };
    let before = world.directory(server, "/").clone();
    world.command(server, Command::apply(0, "/", with_marker(update.unwrap(), number).unwrap()));
    let after = world.directory(server, "/");

    let new = |name: &Name, field, effect| Write {
        update: number,
        seen: markers(&before),
        name: name.clone(),
        field,
        effect,
        is_settled: false,
    };
    let mut writes = Vec::new();
    for other in NAMES.map(name).iter().filter(|_| markers(after).contains(&number)) {
        let has = |directory: &Directory<u32>| directory.names().entry(other).is_ok();
        let is_bare = before
            .view(&Rights::READ)
            .entry(other)
            .is_ok_and(|it| it.attributes.is_empty() && it.addresses().is_empty());
        let was_emptied =
            Some(other) == target.parent().as_ref() && after.names().entry(&target).is_err();
        match (has(&before), has(after)) {
            (true, false) => writes.push(new(other, None, Effect::Removal)),
            (false, true) => writes.push(new(
                other,
                None,
                if *other == target { Effect::Value } else { Effect::Context },
            )),
            (true, true) => {
                writes.extend((*other == target).then(|| new(other, Some(field.clone()), effect)));
                if was_emptied || (is_bare && *other == target) {
                    writes.push(new(other, (!is_bare).then_some(Field::Binding), Effect::MayKeep));
                }
            }
            (false, false) => {}
        }
    }
    writes
}

/// The number that a field holds.
fn number(value: Option<&Value<u32>>) -> Option<usize> {
    match value? {
        Value::Binding(binding) => binding.addresses().first().map(|&it| it as usize),
        Value::Attribute(attribute) => attribute.text()?.parse().ok(),
        _ => None,
    }
}

fn check(
    healed: &Directory<u32>,
    conflicts: &[Conflict<u32>],
    writes: &[Write],
    counts: &mut BTreeMap<&str, usize>,
) {
    let fields = [Field::Binding, Field::Attribute("k".into()), Field::Attribute("l".into())];
    for (name, field) in
        NAMES.map(name).iter().flat_map(|name| fields.iter().map(move |field| (name, field)))
    {
        let entry = healed.view(&Rights::READ).entry(name).ok();
        let shown = entry.as_ref().and_then(|entry| match field {
            Field::Attribute(key) => entry.attribute(key).cloned().map(Value::Attribute),
            _ => Some(Value::Binding(entry.binding.clone())),
        });
        let lost: Vec<_> =
            conflicts.iter().filter(|it| it.name == *name && it.field == *field).collect();
        assert!(lost.iter().all(|it| it.kept == shown));
        let visible: BTreeSet<_> = lost
            .iter()
            .map(|it| it.lost.as_ref())
            .chain([shown.as_ref()])
            .filter_map(number)
            .collect();

        // Making or removing an entry is a write to its binding.
        let own = || {
            writes.iter().filter(|it| {
                it.name == *name && it.field.as_ref().unwrap_or(&Field::Binding) == field
            })
        };
        let replaced_by = |write: &Write, effects: &[Effect]| {
            writes.iter().any(|it| effects.contains(&it.effect) && it.replaces(write, field))
        };
        let mut is_bound = false;
        for write in own() {
            let is_replaced =
                replaced_by(write, &[Effect::Value, Effect::Removal, Effect::Context]);
            let stands = !is_replaced && !replaced_by(write, &[Effect::MayKeep]);
            is_bound |= !is_replaced && write.effect != Effect::Removal;
            match write.effect {
                Effect::Value if stands => {
                    assert!(visible.contains(&write.update), "{write:?} has vanished unseen");
                }
                // Keeping a context writes the address that it shows again.
                Effect::Value
                    if is_replaced
                        && !own().any(|it| {
                            it.effect == Effect::MayKeep && it.seen.contains(&write.update)
                        }) =>
                {
                    assert!(
                        !visible.contains(&write.update),
                        "{write:?} has outlived a write that had seen it"
                    );
                }
                Effect::Removal if stands && !write.is_settled => assert!(
                    shown.is_none() || lost.iter().any(|it| it.lost.is_none()),
                    "{write:?} was undone unseen"
                ),
                Effect::Context if stands => assert!(entry.is_some(), "{write:?} has vanished"),
                _ => continue,
            }
            *counts.entry(if stands { "standing" } else { "replaced" }).or_default() += 1;
        }
        assert!(
            visible.iter().all(|&number| own().any(|it| it.update == number)),
            "{name} shows what nobody wrote"
        );
        if *field == Field::Binding && entry.is_some() {
            assert!(
                is_bound || healed.names().entry(name).unwrap().children().len() > 0,
                "{name} was revived"
            );
        }
        *counts.entry("listed").or_default() += lost.len();
    }
}

fn check_all(world: &mut World, writes: &[Write], counts: &mut BTreeMap<&str, usize>) {
    let healed = world.directory(SERVERS[0], "/").clone();
    let conflicts = conflicts_at(world, SERVERS[0], "/").unwrap();
    for server in SERVERS {
        assert_eq!(contents(world.directory(server, "/")), contents(&healed));
        assert_eq!(conflicts_at(world, server, "/").unwrap(), conflicts);
    }
    assert!(writes.iter().all(|write| markers(&healed).contains(&write.update)));
    check(&healed, &conflicts, writes, counts);
}

#[test]
fn servers_converge_and_no_write_vanishes_unseen() {
    let seeds = seeds(300);
    let mut counts = BTreeMap::new();
    for seed in 0..seeds {
        println!("seed {seed}");
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let links = faulty_links(seed, rng).wall_skew(ms(*[0, 2000, 120_000].choose(rng).unwrap()));
        let mut world = Plan { links, ..Plan::new(4, [zone("/", &SERVERS).symmetric()]) }.start();
        let mut writes = Vec::new();
        for number in 0..rng.random_range(20..120) {
            let server = *SERVERS.choose(rng).unwrap();
            if !inject_fault(&mut world, server, seed, rng) {
                writes.extend(write(&mut world, server, number, rng));
            }
            world.wait(ms(*[0, 0, 10, 300].choose(rng).unwrap()));
        }
        heal(&mut world);
        // A crash loses the updates that were not yet on disk, and so not confirmed.
        let durable = markers(world.directory(SERVERS[0], "/"));
        writes.retain(|write| durable.contains(&write.update));
        check_all(&mut world, &writes, &mut counts);
    }
    println!("{counts:?}");
    assert!(counts.len() == 3 && counts.values().all(|&count| count as u64 > seeds), "{counts:?}");
}

#[test]
fn a_server_that_starts_from_an_old_copy_loses_nothing_and_revives_nothing() {
    for seed in 0..seeds(100) {
        println!("seed {seed}");
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let links = faulty_links(seed, rng);
        let mut world = Plan { links, ..Plan::new(4, [zone("/", &SERVERS).symmetric()]) }.start();
        let (mut numbers, restored) = (0.., *SERVERS.choose(rng).unwrap());
        let mut write_some = |world: &mut World, rng: &mut ChaCha8Rng| {
            let mut writes = Vec::new();
            for number in numbers.by_ref().take(rng.random_range(0..20)) {
                writes.extend(write(world, *SERVERS.choose(rng).unwrap(), number, rng));
                world.wait(ms(*[0, 10, 300].choose(rng).unwrap()));
            }
            writes
        };
        let mut writes = write_some(&mut world, rng);
        let copy = world.node(restored).checkpoint();
        writes.extend(write_some(&mut world, rng));
        heal(&mut world);
        for write in &mut writes {
            write.is_settled = true;
        }
        if rng.random() {
            for server in SERVERS {
                world.compact(server);
            }
            world.inject(SERVERS.map(Fault::Restart));
        }
        world.inject(rng.random::<bool>().then(|| Fault::Partition(vec![restored])));
        world.restart_from(restored, copy);
        writes.extend(write_some(&mut world, rng));
        heal(&mut world);
        check_all(&mut world, &writes, &mut BTreeMap::new());

        // What it has stored gives the same names, with no help from the others.
        let before = contents(world.directory(restored, "/"));
        world.inject([Fault::Partition(vec![restored]), Fault::Restart(restored)]);
        assert_eq!(contents(world.directory(restored, "/")), before);
    }
}
