use std::time::Duration;

use mutex_algos::Error;
use mutex_algos::lease_quorum::{Config, Member, Storage};
use mutex_algos::named::{Command, Ending, Name, Names, Permits, Value, Wait};
use mutex_algos::protocol_core::{Effect, Input, NodeId, Now, Protocol};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::fault_schedules::any_target;
use super::world::{FOR_EVER, LEASE, contacts, ms, name};

fn settings(voters: usize) -> Config {
    Config::new(voters).unwrap().max_lease(LEASE).unwrap()
}

/// One member gets its own messages back from anyone, with numbers swapped for extreme ones.
#[test]
fn random_messages_never_panic_and_a_rejection_changes_nothing() {
    let numbers = [0, 1, 2, 3, 10_000_000, 1 << 39, (1 << 62) - 1, (1 << 63) - 1, u64::MAX];
    let (mut accepted, mut rejected) = (0, 0);
    for seed in 0..500 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let storage = if seed % 2 == 0 { Storage::None } else { Storage::Disk(None) };
        let (me, settings) = (NodeId(seed % 4), settings(if seed % 3 == 0 { 1 } else { 3 }));
        let mut member = if seed % 5 == 0 {
            Member::new(me, 0, settings, storage)
        } else {
            Member::in_new_group(me, settings, storage)
        };
        let (mut now, mut sent) = (Now::default(), Vec::new());
        let mut due = vec![Input::Start { restarted: false }];
        for step in 0..400 {
            now.monotonic += ms(rng.random_range(0..20));
            let input = match (rng.random_range(0..10), sent.choose(&mut rng).cloned()) {
                (0 | 1, _) | (_, None) if !due.is_empty() => due.remove(0),
                (2, _) | (_, None) => Input::Command(any_command(step % 3, &member, &mut rng)),
                (kind, Some(bytes)) => {
                    let mut bytes: Vec<u8> = bytes;
                    let at = rng.random_range(0..bytes.len());
                    let length = bytes[at..].iter().position(|byte| byte & 0x80 == 0).unwrap();
                    if kind > 4 {
                        let number = postcard::to_stdvec(numbers.choose(&mut rng).unwrap());
                        bytes.splice(at..=at + length, number.unwrap());
                    }
                    let Ok(message) = postcard::from_bytes(&bytes) else { continue };
                    Input::Message { from: NodeId(rng.random_range(0..5)), message }
                }
            };
            let (before, mut effects) = (member.clone(), Vec::new());
            if member.handle(now, input, &mut effects).is_err() {
                rejected += 1;
                assert_eq!((&member, effects.len()), (&before, 0), "seed {seed}");
                continue;
            }
            accepted += 1;
            for effect in effects {
                match effect {
                    Effect::Send { message, .. } => {
                        sent.push(postcard::to_stdvec(&message).unwrap());
                    }
                    Effect::SetTimer { timer, .. } => due.push(Input::Timer(timer)),
                    Effect::Persist(record) => due.push(Input::Persisted(record)),
                    _ => {}
                }
            }
        }
    }
    assert!(accepted > 10_000 && rejected > 5_000, "{accepted} accepted, {rejected} rejected");
}

fn any_command(ticket: u64, member: &Member, rng: &mut Xoshiro256PlusPlus) -> Command {
    let target = any_target(rng);
    let wait = *[FOR_EVER, Wait::Try, Wait::AtMost(Duration::MAX)].choose(rng).unwrap();
    match rng.random_range(0..10) {
        0 | 1 => Command::Release(ticket),
        6 => Command::SetVoters(
            ticket,
            contacts(&[0, 2, 4][..rng.random_range(0..4)]),
            Duration::MAX,
        ),
        7 => Command::End(ticket, vec![member.request_id(ticket)], Ending::Break),
        8 => Command::Observe(ticket, name("a")),
        9 => Command::Publish(ticket, Value::default()),
        2 => Command::inspect(ticket, None),
        _ => Command::acquire(ticket, target, wait),
    }
}

#[test]
fn settings_and_names_past_their_limits_are_refused() {
    for voters in [0, 2, 4, 7] {
        assert_eq!(Config::new(voters), Err(Error::Voters(voters)));
    }
    for lease in [ms(9), Duration::from_hours(25)] {
        assert_eq!(settings(3).max_lease(lease), Err(Error::Lease(lease)));
        assert_eq!(settings(3).lease(lease), Err(Error::Lease(lease)));
    }
    assert_eq!(settings(3).drift_ppm(100_001), Err(Error::Drift(100_001)));
    for label in ["n".repeat(129), "a\nb".into()] {
        assert_eq!(settings(3).label(&label), Err(Error::Label));
    }
    assert!("n".repeat(1024).parse::<Name>().is_ok());
    for length in [0, 1025] {
        assert_eq!("n".repeat(length).parse::<Name>(), Err(Error::NameLength(length)));
    }
    assert!(Permits::try_from(1024).is_ok() && Value::new([0; 4096]).is_ok());
    for count in [0, 1025, usize::MAX] {
        assert_eq!(Permits::try_from(count), Err(Error::Permits(count)));
    }
    assert_eq!(Value::new([0; 4097]), Err(Error::ValueLength(4097)));
    let names = |count| Names::new((0..count).map(|it: u64| it.to_string()));
    assert!(names(256).is_ok());
    for count in [0, 257, u64::MAX] {
        assert_eq!(names(count), Err(Error::NameCount));
    }
}
