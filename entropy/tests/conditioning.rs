//! The conditioner, and the one generator that is fit for keys.

mod scripted;

use entropy::health::{Checked, Claim, HealthError};
use entropy::rand_core::TryRng;
use entropy::{Bits, Conditioner, CryptoGenerator, Error, Extractor};
use sha2::{Digest, Sha256};

use crate::scripted::{noise, packed, script, stuck_on};

fn digests(bytes: &[u8], block: usize) -> Vec<u8> {
    bytes.chunks_exact(block).flat_map(Sha256::digest).collect()
}

#[test]
fn bits_give_a_digest_for_each_320_credited_however_they_are_cut() {
    let bytes = noise(5000);
    let bits: Vec<_> = Bits::from(bytes.clone()).iter().collect();
    // 320 / 0.7 is 457.1 bits, which is rounded up to 58 bytes.
    for (min_entropy, block) in [(1.0, 40), (0.7, 58), (0.1, 400)] {
        for chunk_len in [1, 13, 40_000] {
            let mut conditioner = Conditioner::<Bits>::new(Claim::new(1, min_entropy).unwrap());
            let mut out = Bits::new();
            for chunk in bits.chunks(chunk_len) {
                conditioner.push(&chunk.iter().copied().collect(), &mut out);
                assert!(
                    out.len() as f64 / 256.0 * 320.0 <= conditioner.noise_in() as f64 * min_entropy
                );
            }
            conditioner.finish(&mut out);
            assert_eq!(out.bytes(), digests(&bytes, block));
            assert_eq!(conditioner.bits_out(), out.len());
        }
    }
}

#[test]
fn samples_are_hashed_whole_and_never_credited_beyond_their_width() {
    let bytes = noise(1000);
    let samples: Vec<_> = bytes.as_chunks().0.iter().copied().map(i16::from_be_bytes).collect();
    for (min_entropy, block) in [(3.0, 107), (32.0, 20)] {
        let mut out = Bits::new();
        Conditioner::<[i16]>::new(Claim::new(32, min_entropy).unwrap()).push(&samples, &mut out);
        assert_eq!(out.bytes(), digests(&bytes, 2 * block));
    }
}

#[test]
fn a_cycle_that_passes_the_health_tests_repeats_no_output_and_ends_in_an_error() {
    for period in [2, 7, 63] {
        let cycle: Vec<u8> = (0..period).cycle().take(100 * usize::from(period)).collect();
        let source = Checked::new(script(stuck_on(&cycle[..])), Claim::new(8, 1.0).unwrap());
        let mut generator = CryptoGenerator::unmixed(source);
        let (mut keys, mut key) = (std::collections::HashSet::new(), [0; 32]);
        let error = loop {
            match generator.try_fill_bytes(&mut key) {
                Ok(()) => assert!(keys.insert(key)),
                Err(error) => break error,
            }
        };
        assert!(matches!(error, Error::Stuck { .. }), "{error}");
    }
}

#[test]
fn an_alarm_stops_it_until_a_reset_and_no_earlier_noise_is_credited() {
    let bytes = noise(600);
    let (before, after) = bytes.split_at(230);
    let chunks = [before, &[0; 9], after].map(packed).map(Ok);
    let source = Checked::new(script(chunks), Claim::new(1, 1.0).unwrap());
    let mut generator = CryptoGenerator::unmixed(source);
    for len in [200, 1] {
        let outcome = generator.try_fill_bytes(&mut vec![0; len]);
        assert!(matches!(outcome, Err(Error::Source(HealthError::Alarm(_)))));
    }
    generator.reset();
    let mut key = [0; 64];
    generator.try_fill_bytes(&mut key).unwrap();
    assert_eq!(key, digests(after, 40)[..64]);
}

#[cfg(feature = "std")]
#[test]
fn a_replayed_recording_seeds_a_new_stream_unless_it_is_unmixed() {
    use entropy::rand_core::{Rng, SeedableRng};
    use rand_chacha::ChaCha20Rng;

    let replay =
        |bytes: &[u8]| Checked::new(script([Ok(packed(bytes))]), Claim::new(1, 1.0).unwrap());
    let seed = |mut noise| ChaCha20Rng::try_from_rng(&mut noise).map(|mut rng| rng.next_u64());
    let (mixed, unmixed, bytes) = (CryptoGenerator::new, CryptoGenerator::unmixed, noise(200));
    assert_ne!(seed(mixed(replay(&bytes))).unwrap(), seed(mixed(replay(&bytes))).unwrap());
    assert_eq!(seed(unmixed(replay(&bytes))).unwrap(), seed(unmixed(replay(&bytes))).unwrap());
    assert!(seed(mixed(replay(&[0; 200]))).is_err(), "the system does not cover for a failure");
}
