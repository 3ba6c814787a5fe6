//! Toeplitz hashing: its definition, its guards and its health tests.

use entropy::health::{Claim, Test};
use entropy::rand_core::TryRng;
use entropy::{Bits, Error, Extractor, Generator, Noise, Toeplitz, ToeplitzError};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::scripted::script;

fn random(len: usize, seed: u64) -> Vec<u8> {
    ChaCha8Rng::seed_from_u64(seed).random_iter().take(len).collect()
}

fn bits(bytes: &[u8]) -> Vec<bool> {
    Bits::from(bytes.to_vec()).iter().collect()
}

fn by_definition(noise: &[bool], seed: &[u8], n: usize, m: usize) -> Bits {
    let (seed, len) = (&bits(seed), n + m - 1);
    let bit = |block: &[bool], i| {
        (0..n).fold(false, |sum, j| sum ^ (block[j] & seed[(i + len - j) % len]))
    };
    noise.chunks_exact(n).flat_map(|block| (0..m).map(move |i| bit(block, i))).collect()
}

fn new<N: Noise + ?Sized>(width: u32, entropy: f64, block: u32, exponent: u32) -> Toeplitz<N> {
    Toeplitz::new(Claim::new(width, entropy).unwrap(), block, exponent, &random(200_000, 1))
        .unwrap()
}

fn output<N: Noise + ?Sized>(mut toeplitz: Toeplitz<N>, noise: &N) -> Bits {
    let mut out = Bits::new();
    toeplitz.push(noise, &mut out);
    toeplitz.finish(&mut out);
    assert_eq!(toeplitz.bits_out(), out.len());
    out
}

#[test]
fn both_paths_follow_the_definition_at_any_size_and_in_any_chunks() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let short: Vec<_> =
        (0..60).map(|_| rng.random_range(3..400)).map(|n| (n, n * 7 % (n - 2) + 1)).collect();
    // Karatsuba's method starts above 3,100 bits a side, with something left over on either.
    for (n, m) in short.into_iter().chain([
        (64, 1),
        (1024, 512),
        (3300, 3298),
        (13_001, 3400),
        (7_100, 6_700),
    ]) {
        let noise = bits(&random(n / 4 + 140, n as u64));
        let expected = by_definition(&noise, &random(3000, 1), n, m);
        let toeplitz = || new::<Bits>(1, (m + 2) as f64 / n as f64, n as u32, 1);
        for mut toeplitz in [toeplitz(), toeplitz().portable()] {
            let (mut out, mut rest) = (Bits::new(), &noise[..]);
            while !rest.is_empty() {
                let chunk = rest.split_off(..rng.random_range(0..=rest.len())).unwrap();
                toeplitz.push(&chunk.iter().copied().collect(), &mut out);
            }
            assert_eq!(out, expected, "{n} to {m}");
        }
    }
}

/// The digests are of what `randextract` 0.2.2 gives for the same noise and seed.
#[test]
fn long_blocks_agree_with_randextract() {
    for (n, m, digest) in [
        (1_000_000, 500_000, "1b507a574b527289"),
        (70_008, 69_000, "ff2d5fb2fe109d79"),
        (300_000, 4_000, "a82247c4a1365b1d"),
    ] {
        let toeplitz = new(1, f64::from(m + 128) / f64::from(n), n, 64);
        let out = output(toeplitz, &Bits::from(random(n as usize / 8, 2)));
        assert_eq!(
            format!("{:016x}", u64::from_be_bytes(Sha256::digest(out.bytes()).as_chunks().0[0])),
            digest
        );
    }
}

#[test]
fn a_sample_gives_the_low_bits_that_the_claim_names() {
    let samples: Vec<_> =
        random(4000, 4).as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
    for width in [3, 8, 12, 16] {
        let noise: Vec<_> = samples
            .iter()
            .flat_map(|it| (0..width).rev().map(move |at| it >> at & 1 == 1))
            .collect();
        // In floating point, 100 times 0.29 is below 29.
        let expected = by_definition(&noise, &random(300, 1), 100 * width as usize, 29 - 8);
        assert_eq!(output(new(width, 0.29, 100, 4), &samples[..]), expected);
    }
}

#[test]
fn what_cannot_work_is_refused() {
    let error = |block, exponent, seed: &[u8]| {
        Toeplitz::<Bits>::new(Claim::new(1, 0.625).unwrap(), block, exponent, seed).unwrap_err()
    };
    let good = random(192, 1);
    assert_eq!(error(1024, 64, &good[..191]), ToeplitzError::ShortSeed { bytes: 191, needed: 192 });
    assert_eq!(error(206, 64, &good), ToeplitzError::ShortBlock { least: 207 });
    for (block, exponent) in [(0, 64), (u32::MAX, 64), (1024, 0), (1024, u32::MAX)] {
        assert!(matches!(error(block, exponent, &good), ToeplitzError::Setting(_)));
    }
    let poor = [
        vec![0; 192],
        vec![0xFF; 192],
        (0..192).collect(),
        good.iter().map(|byte| b'a' + byte % 26).collect(),
        good.iter().map(|byte| byte | 0x11).collect(),
        good[..64].repeat(3),
        [&good[..180], &[0; 12]].concat(),
    ];
    for seed in poor {
        assert!(matches!(error(1024, 64, &seed), ToeplitzError::PoorSeed(_)), "{seed:?}");
    }
    for seed in 0..2000 {
        Toeplitz::<Bits>::new(Claim::new(1, 0.625).unwrap(), 1024, 64, &random(192, seed)).unwrap();
    }
}

#[test]
fn the_health_tests_are_on_and_a_cycle_stops_the_output() {
    let toeplitz = || new::<[u8]>(8, 4.0, 64, 64);
    assert!(output(toeplitz(), &random(1023, 5)).is_empty());
    assert_eq!(output(toeplitz(), &random(1024, 5)).len(), 16 * 128);

    let chunks = [random(1024, 5), vec![7; 11], random(1024, 6)];
    let mut generator = Generator::new(script(chunks.map(Ok).to_vec()), toeplitz());
    for _ in 0..2 {
        let error = generator.try_fill_bytes(&mut [0; 512]).unwrap_err();
        assert!(matches!(error, Error::Alarm(alarm) if alarm.test == Test::RepetitionCount));
        assert!(generator.try_next_u32().is_err());
    }
    generator.restart();
    generator.try_fill_bytes(&mut [0; 256]).unwrap();

    let mut generator = Generator::new(script(vec![Ok(random(640, 5).repeat(2))]), toeplitz());
    assert!(matches!(generator.try_next_u32(), Err(Error::Cycling)));
}
