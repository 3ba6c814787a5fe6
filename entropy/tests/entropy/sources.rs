//! Seeded sources, for which `data/sp800_90b.json` has what NIST's tools find.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Samples of which each may depend on those before it.
pub(crate) fn generate(
    len: usize,
    seed: u64,
    mut next: impl FnMut(&mut ChaCha8Rng, &[u8]) -> u8,
) -> Vec<u8> {
    let (mut rng, mut samples) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    while samples.len() < len {
        samples.push(next(&mut rng, &samples));
    }
    samples
}

/// Samples of `bits` bits, which copy the one `lag` back with the probability `share`.
pub(crate) fn echo(len: usize, seed: u64, bits: u32, lag: usize, share: f64) -> Vec<u8> {
    generate(len, seed, |rng, past| match past.len().checked_sub(lag) {
        Some(back) if rng.random_bool(share) => past[back],
        _ => rng.random::<u8>() >> (8 - bits),
    })
}

pub(crate) fn by_name(name: &str, seed: u64) -> Vec<u8> {
    match name {
        "odd_bits" => generate(20_003, seed, |rng, _| rng.random_bool(0.3).into()),
        "two_values" => generate(9_999, seed, |rng, _| if rng.random_bool(0.6) { 17 } else { 200 }),
        "gaps" => {
            generate(30_000, seed, |rng, _| [0, 9, 10, 111, 255][rng.random_range(0..5_usize)])
        }
        "bell" => generate(5_001, seed, |rng, _| (0..4).map(|_| rng.random_range(0..20)).sum()),
        "short" => echo(300, seed, 8, 1, 0.0),
        "echo" => echo(8_000, seed, 3, 8, 0.1),
        "weak_bits" => echo(4_000, seed, 1, 1, 0.05),
        "weak_nibbles" => echo(4_000, seed, 4, 2, 0.012),
        "restarts_of_bits" => generate(1_000_000, seed, |rng, _| rng.random_bool(0.4).into()),
        "restarts_with_memory" => echo(1_000_000, seed, 2, 1000, 0.1),
        "restarts_alike" => echo(1_000_000, seed, 4, 1000, 0.4),
        "restarts_from_zero" => generate(1_000_000, seed, |rng, past| {
            if past.len() % 1000 == 0 && rng.random() { 0 } else { rng.random_range(0..8) }
        }),
        _ => panic!("{name}"),
    }
}
