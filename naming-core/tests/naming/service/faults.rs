//! Seeded mixes of updates and faults, after which the replicas heal and must match a model.

use std::collections::BTreeSet;
use std::time::Duration;

use naming_core::service::{Command, Error, Event, Zone};
use naming_core::{Binding, CaseRule, Name, Record, Revision, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::conflicts::conflicts_at;
use super::models::{self, markers, with_marker};
use super::world::{Built, Plan, World, ms, secs, zone};

pub(super) const SERVERS: [NodeId; 4] = [NodeId(0), NodeId(1), NodeId(2), NodeId(3)];
const SEEDS: u64 = 150;

/// A wall time after the end of each short lease, and before that of any long one. The simulator
/// starts 500 seconds earlier.
const HEALED_AT: Duration = Duration::from_secs(1_767_225_600 + 500);

fn any_name(rng: &mut ChaCha8Rng) -> Name {
    let labels = 0..rng.random_range(1..=3);
    labels.fold(Name::root(), |name, _| name.child(["a", "A", "b"].choose(rng).unwrap()).unwrap())
}

fn operation(update: Update<u32>, rng: &mut ChaCha8Rng) -> Built {
    let (name, address) = (any_name(rng), rng.random_range(0..100));
    let parent = name.parent().unwrap();
    match rng.random_range(0..14) {
        0..3 => update.create_context_all(parent)?.rebind(name, address),
        3 => update.bind(name, address),
        4 => update.create_context_all(name),
        5 => update.bind_alias(name, any_name(rng)),
        6 => update.unbind(name),
        7 | 8 => update.unbind_recursive(name),
        9 => update.rename(name, any_name(rng)),
        10 => update.add_address(name, address),
        11 => update.set_attribute(parent, "k", address.to_string()),
        12 => update.set_attribute(name, "k", address.to_string()),
        _ => update.lease(name, ms(*[300, 3000, 1_000_000].choose(rng).unwrap())),
    }
}

/// `ROTA_SCHEDULES=N` runs that many in place of `usual`.
pub(super) fn seeds(usual: u64) -> u64 {
    std::env::var("ROTA_SCHEDULES").map_or(usual, |text| text.parse().unwrap())
}

pub(super) fn faulty_links(seed: u64, rng: &mut ChaCha8Rng) -> protocol_sim::Config {
    // Links that lose nothing hold their messages through a partition, and deliver them late.
    let (loss, slowest) = (*[0.0, 0.02, 0.2].choose(rng).unwrap(), *[5, 400].choose(rng).unwrap());
    let links = protocol_sim::Config::new(4).seed(seed).loss(loss).duplication(loss).reorder(true);
    links.delay(ms(1)..=ms(slowest)).wall_skew(secs(2)).drift(0.001).write_delay(ms(20))
}

/// Returns whether it did. If not, `server` is up.
pub(super) fn inject_fault(
    world: &mut World,
    server: NodeId,
    seed: u64,
    rng: &mut ChaCha8Rng,
) -> bool {
    match rng.random_range(0..40) {
        0 | 1 => world.inject([Fault::Partition(
            SERVERS.sample(rng, 2).take(1 + seed as usize % 2).copied().collect(),
        )]),
        2 | 3 => world.inject([Fault::Heal]),
        4 => world.inject([Fault::Crash(server)]),
        5 | 6 => world.inject([Fault::Restart(server)]),
        7 => world.wait(secs(5)),
        _ if world.sim.machine(server).is_none() => world.inject([Fault::Restart(server)]),
        8 => world.compact(server),
        _ => return false,
    }
    true
}

pub(super) fn heal(world: &mut World) {
    world.inject([Fault::Heal]);
    for server in SERVERS {
        if world.sim.machine(server).is_none() {
            world.inject([Fault::Restart(server)]);
        }
    }
    world.wait(secs(60));
}

/// A world that has healed, and what its clients did and were told.
struct Run {
    world: World,
    /// An update's index is the number of its marker, and one less than the id of its request.
    updates: Vec<Update<u32>>,
    confirmed: BTreeSet<usize>,
    /// The updates whose clients were told that they had not been applied.
    refused: BTreeSet<usize>,
}

fn run(seed: u64, zone: Zone, promotes: bool) -> Run {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let case = [CaseRule::Sensitive, CaseRule::Insensitive][seed as usize % 2];
    let plan = Plan { links: faulty_links(seed, rng), ..Plan::new(4, [zone]) };
    let mut world = plan.configure(move |_, config| config.case = case).start();
    let (mut updates, mut epoch) = (Vec::new(), 0);
    for _ in 0..200 {
        let server = *SERVERS.choose(rng).unwrap();
        match rng.random_range(0..31) {
            _ if inject_fault(&mut world, server, seed, rng) => {}
            0 if promotes => {
                epoch += 1;
                world.command(server, Command::promote("/", epoch));
            }
            _ => {
                let update = (0..rng.random_range(1..=2))
                    .try_fold(Update::new(), |it, _| operation(it, rng));
                let update = with_marker(update.unwrap(), updates.len()).unwrap();
                updates.push(update.clone());
                world.send(server, update);
            }
        }
        world.wait(ms(*[0, 10, 300].choose(rng).unwrap()));
    }
    heal(&mut world);
    let (mut confirmed, mut refused) = (BTreeSet::new(), BTreeSet::new());
    for (_, event) in world.events() {
        let Event::Done { id, outcome, .. } = event else { continue };
        match outcome.result {
            Ok(_) => _ = confirmed.insert(id as usize - 1),
            Err(Error::OutcomeUnknown) => {}
            Err(_) => _ = refused.insert(id as usize - 1),
        }
    }
    Run { world, updates, confirmed, refused }
}

/// Each entry comes once, and after the context that holds it: no orphan, and no cycle.
fn records(world: &World, server: NodeId) -> Vec<Record<u32>> {
    let directory = world.directory(server, "/");
    let (mut contexts, mut names) = (BTreeSet::new(), BTreeSet::new());
    for record in directory.records() {
        assert!(record.name.parent().is_none_or(|parent| contexts.contains(&parent)));
        assert_eq!(directory.names().entry(&record.name).unwrap().name(), record.name);
        contexts.extend(matches!(record.binding, Binding::Context(_)).then(|| record.name.clone()));
        assert!(names.insert(record.name));
    }
    assert_eq!(names.len(), directory.names().len() + 1);
    directory.records().collect()
}

#[test]
fn healed_secondaries_equal_their_primary_and_lose_no_confirmed_update() {
    let mut kept = 0;
    for seed in 0..seeds(SEEDS) {
        let zone = zone("/", &SERVERS).keep_history([1, 10_000][seed as usize / 2 % 2]);
        let Run { mut world, updates, confirmed, refused } = run(seed, zone, seed % 5 > 0);
        let (primary, _) = world.node(SERVERS[0]).primary("/").unwrap();
        let healed = world.directory(primary, "/");
        assert!(markers(healed).is_superset(&confirmed), "seed {seed} has lost an update");
        assert!(markers(healed).is_disjoint(&refused), "seed {seed} has applied a refused update");
        assert_eq!(
            models::contents(healed),
            models::sequential(healed, &updates, HEALED_AT),
            "seed {seed}"
        );

        let expected = records(&world, SERVERS[0]);
        for _ in 0..2 {
            for server in SERVERS {
                assert_eq!(records(&world, server), expected, "seed {seed}, server {server}");
            }
            world.inject(SERVERS.map(Fault::Restart));
        }
        kept += confirmed.len();
    }
    assert!(kept > 10 * SEEDS as usize, "{kept}");
}

/// `merges.rs` has the model. Here there are also aliases, leases and spellings.
#[test]
fn healed_symmetric_servers_are_equal_and_stay_so() {
    // Each server numbers its own revisions.
    let contents = |world: &World, server| {
        let mut records = records(world, server);
        for record in &mut records {
            record.version = Revision::default();
        }
        records
    };
    let mut kept = 0;
    for seed in 0..seeds(SEEDS) {
        let Run { mut world, confirmed, refused, .. } =
            run(seed, zone("/", &SERVERS).symmetric(), false);
        let healed = world.directory(SERVERS[0], "/");
        assert!(markers(healed).is_superset(&confirmed), "seed {seed} has lost an update");
        assert!(markers(healed).is_disjoint(&refused), "seed {seed} has applied a refused update");

        let expected = contents(&world, SERVERS[0]);
        let conflicts = conflicts_at(&mut world, SERVERS[0], "/").unwrap();
        for _ in 0..2 {
            for server in SERVERS {
                assert_eq!(contents(&world, server), expected, "seed {seed}, server {server}");
                assert_eq!(
                    conflicts_at(&mut world, server, "/").unwrap(),
                    conflicts,
                    "seed {seed}"
                );
                // Each conflict may keep its name, and those above it.
                let needed = conflicts.iter().map(|it| it.name.labels().count()).sum();
                assert!(world.node(server).tombstones("/") <= needed, "seed {seed}");
            }
            world.inject(SERVERS.map(Fault::Restart));
            world.wait(secs(30));
        }
        kept += confirmed.len();
    }
    assert!(kept > 10 * SEEDS as usize, "{kept}");
}
