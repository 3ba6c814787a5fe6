use core::cell::Cell;
use std::vec::Vec;

use rand_core::SeedableRng;

use super::*;
use crate::SeededRng;

const BROKEN: Seeder = |_| Err(getrandom::Error::UNSUPPORTED);
const CONSTANT: Seeder = |seed| {
    seed.fill(7);
    Ok(())
};

std::thread_local!(static NOW: Cell<u64> = const { Cell::new(0) });

fn scripted() -> SystemRng {
    SystemRng { clock: || NOW.get(), ..SystemRng::new() }
}

fn read(rng: &mut impl TryRng, len: usize) -> Option<Vec<u8>> {
    let mut bytes = std::vec![0; len];
    rng.try_fill_bytes(&mut bytes).ok().map(|()| bytes)
}

#[test]
fn it_gives_the_ciphers_stream_and_every_64_kib_mixes_it_into_a_new_seed() {
    let mut rng = SystemRng { seeder: CONSTANT, ..scripted() };
    let mut seed = [7; 32];
    for _ in 0..3 {
        let (mut cipher, mut buffers) = (WideChaCha::new(seed), std::vec![[0; BUFFER_LEN]; 65]);
        for buffer in &mut buffers {
            cipher.generate(buffer);
        }
        let (given, kept) = buffers.as_flattened().split_at(64 << 10);
        let lens = [1, 7, 16, 0, 1000, 8, 4000];
        let rest = (64 << 10) - lens.iter().sum::<usize>();
        let ours = lens.into_iter().chain([rest]).flat_map(|len| read(&mut rng, len).unwrap());
        assert!(ours.eq(given.iter().copied()));
        seed = core::array::from_fn(|index| kept[index] ^ 7);
    }
}

#[test]
fn noise_and_the_system_both_reach_the_seed_and_noise_alone_is_not_enough() {
    let noise = || SeededRng::seed_from_u64(1);
    let mixed = |seeder| SystemRng { seeder, ..scripted() }.mix_in(&mut noise());
    let mut stream = [0; BUFFER_LEN];
    WideChaCha::new(read(&mut noise(), 32).unwrap().try_into().unwrap()).generate(&mut stream);
    WideChaCha::new(core::array::from_fn(|index| stream[index] ^ 7)).generate(&mut stream);
    assert_eq!(read(&mut mixed(CONSTANT).unwrap(), BUFFER_LEN).unwrap(), stream);
    let error = mixed(BROKEN).unwrap_err();
    assert_eq!(error, SeedError::Os(OsError(getrandom::Error::UNSUPPORTED)));
}

#[test]
fn when_a_seed_is_due_and_unavailable_there_are_no_bytes() {
    let mut rng = SystemRng { seeder: BROKEN, ..scripted() };
    assert_eq!(rng.try_next_u32(), Err(OsError(getrandom::Error::UNSUPPORTED)));
    // After the quota, and with buffered bytes that are from another epoch.
    for (len, epochs) in [(64 << 10, 0), (1, 1)] {
        rng.seeder = CONSTANT;
        assert!(read(&mut rng, len).is_some());
        (rng.seeder, rng.epoch) = (BROKEN, rng.epoch - epochs);
        rng.unchecked_epoch = rng.unchecked_epoch.min(rng.epoch);
        assert_eq!([read(&mut rng, 1), read(&mut rng, 1)], [None, None]);
    }
}

/// How many ids come from the old seed after `before` draws of `len` bytes, and a pause.
fn ids_after_a_pause(before: usize, len: usize, pause: i64) -> usize {
    let mut rng = SystemRng { seeder: CONSTANT, ..scripted() };
    (0..before).for_each(|_| drop(read(&mut rng, len)));
    NOW.set(NOW.get().wrapping_add_signed(pause));
    rng.seeder = BROKEN;
    core::iter::from_fn(|| read(&mut rng, 16)).count()
}

#[test]
fn a_seed_lasts_a_millisecond_and_after_a_burst_to_the_end_of_the_buffer() {
    assert_eq!(ids_after_a_pause(1, 16, 1_000_000), 4095);
    for pause in [1_000_001, -1] {
        assert_eq!([1, 4096].map(|before| ids_after_a_pause(before, 16, pause)), [0, 0]);
        assert_eq!(ids_after_a_pause(100, 1000, pause), 0);
        assert_eq!(ids_after_a_pause(4097, 16, pause), 63);
    }
}
