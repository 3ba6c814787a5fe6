//! The health tests, and what an alarm does to the extractions and generators that read the source.

use std::cell::Cell;

use entropy::health::{Alarm, Checked, Claim, HealthError, Test, Tests};
use entropy::rand_core::TryRng;
use entropy::{Bits, Elias, Error, Extraction, Generator, LowBits, Peres, Source, VonNeumann};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::scripted::{noise, packed, script, stuck_on};

fn claim(bits: u32, min_entropy: f64, exponent: u32) -> Claim {
    Claim::new(bits, min_entropy).unwrap().with_false_alarm_exponent(exponent).unwrap()
}

fn first_alarm<T: Copy + Eq>(claim: Claim, samples: &[T]) -> Option<(Test, u64)> {
    let mut tests = Tests::new(claim);
    let alarm = samples.iter().find_map(|&sample| tests.check(sample).err())?;
    Some((alarm.test, alarm.position))
}

#[test]
fn the_cutoffs_are_those_of_the_standard() {
    let binary = [0.2, 0.4, 0.6, 0.8, 1.0].map(|h| claim(1, h, 20));
    assert_eq!(binary.map(|claim| claim.proportion_cutoff()), [941, 840, 748, 664, 589]);
    assert_eq!(binary.map(|claim| claim.repetition_cutoff()), [101, 51, 35, 26, 21]);
    let wider = [0.5, 1.0, 2.0, 4.0, 8.0].map(|h| claim(8, h, 20));
    assert_eq!(wider.map(|claim| claim.proportion_cutoff()), [410, 311, 177, 62, 13]);
    assert_eq!(wider.map(|claim| claim.repetition_cutoff()), [41, 21, 11, 6, 4]);

    assert_eq!(Claim::new(1, 1.0).unwrap().repetition_cutoff(), 41);
    assert_eq!(claim(1, 0.7, 21).repetition_cutoff(), 31);
    assert_eq!([0.019, 0.02].map(|h| claim(1, h, 20).proportion_cutoff()), [1025, 1024]);
}

#[test]
fn wide_samples_keep_to_the_false_alarm_rate() {
    for min_entropy in [8.5, 16.0, 30.0, 64.0, 256.0] {
        let mut tests = Tests::new(claim(256, min_entropy, 40));
        tests.check(0).unwrap();
        assert!(tests.report().adaptive_proportion.expected <= 0.5_f64.powi(40), "{min_entropy}");
    }
}

#[test]
fn a_claim_that_cannot_be_true_is_refused() {
    for min_entropy in [0.0, -1.0, 1.01, f64::NAN, f64::INFINITY] {
        let error = Claim::new(1, min_entropy).unwrap_err().to_string();
        assert!(error.starts_with("the min-entropy of a sample must be from 0.001 to 1, not "));
    }
}

#[test]
fn one_repeat_short_of_the_cutoff_passes_and_the_cutoff_fails() {
    let run = |len| [vec![1, 2], vec![3; len], vec![4], vec![3; len]].concat();
    assert_eq!(first_alarm(claim(8, 2.0, 40), &run(20)), None);
    assert_eq!(first_alarm(claim(8, 2.0, 40), &run(21)), Some((Test::RepetitionCount, 23)));
}

#[test]
fn a_window_fails_exactly_at_its_cutoff_and_each_window_counts_afresh() {
    let window = |hits| (0..512).map(move |i| if i % 2 == 0 && i / 2 < hits { 0 } else { i });
    let samples = |hits| window(61).chain(window(61)).chain(window(hits)).collect::<Vec<_>>();
    assert_eq!(first_alarm(claim(8, 4.0, 20), &samples(61)), None);
    let alarm = Some((Test::AdaptiveProportion, 1024 + 123));
    assert_eq!(first_alarm(claim(8, 4.0, 20), &samples(62)), alarm);
}

#[test]
fn eight_mib_of_chacha_pass_by_default_and_not_at_the_tables_rate() {
    let bytes = noise(8 << 20);
    let bits = Bits::from(bytes.clone());
    assert_eq!(Tests::new(Claim::new(1, 1.0).unwrap()).check_bits(&bits), Ok(()));
    assert_eq!(first_alarm(Claim::new(8, 8.0).unwrap(), &bytes), None);
    assert!(Tests::new(claim(1, 1.0, 20)).check_bits(&bits).is_err());
}

#[test]
fn a_perfect_source_raises_as_many_alarms_as_are_expected() {
    let mut tests = Tests::new(claim(8, 8.0, 10));
    for byte in noise(8 << 20) {
        if tests.check(byte).is_err() {
            tests.reset();
        }
    }
    let report = tests.report();
    assert_eq!(report.samples, 8 << 20);
    for alarms in [report.repetition_count, report.adaptive_proportion] {
        assert!(alarms.expected > 15.0, "{report}");
        assert!(
            (alarms.seen as f64 - alarms.expected).abs() < 3.0 * alarms.expected.sqrt(),
            "{report}"
        );
    }
}

#[test]
fn nothing_is_released_until_the_start_up_has_passed() {
    let (bytes, claim) = (noise(2000), claim(8, 4.0, 40));
    let checked = |bytes: &[u8]| {
        let chunks: Vec<_> = bytes.chunks(8).map(|chunk| Ok(chunk.to_vec())).collect();
        Checked::new(script(chunks), claim)
    };
    let mut sound = checked(&bytes);
    assert_eq!(sound.next_chunk(), Ok(Some(&bytes[..1024])));
    assert_eq!(sound.next_chunk(), Ok(Some(&bytes[1024..1032])));

    let late_fault = [&bytes[..1013], &[7; 11]].concat();
    let outcome = checked(&late_fault).next_chunk().map(|_| ());
    assert!(matches!(outcome, Err(HealthError::Alarm(Alarm { position: 1024, .. }))));
    let short = checked(&bytes[..1023]).next_chunk().map(|_| ());
    assert_eq!(short, Err(HealthError::EndedInStartup { samples: 1023 }));
}

#[test]
fn a_source_that_gives_only_empty_chunks_is_stuck_and_does_not_hang_the_start_up() {
    let source = Checked::new(script(stuck_on(packed(&[]))), claim(1, 1.0, 40));
    let outcome = Generator::new(source, VonNeumann::new()).try_next_u32();
    assert!(matches!(outcome, Err(Error::Stuck { .. })));
}

#[test]
fn a_failed_source_gives_no_byte_until_a_reset_has_rerun_the_start_up() {
    let bytes = noise(6000);
    let (before, after) = bytes.split_at(3001);
    let chunks = [before, &[0; 50], &after[..1000], &[0; 50], after].map(Ok);
    let raw = Checked::new(script(chunks), claim(8, 4.0, 40));
    let mut generator = Generator::new(LowBits::new(raw), Elias::new());
    let is_alarm = |outcome| matches!(outcome, Err(Error::Source(HealthError::Alarm(_))));

    generator.try_next_u32().unwrap();
    assert!(is_alarm(generator.try_fill_bytes(&mut [0; 1000])));
    // Hundreds of bytes had been read ahead, and sound noise is waiting.
    assert!(is_alarm(generator.try_fill_bytes(&mut [0])));
    assert_eq!(generator.source().source().report().repetition_count.seen, 1);

    generator.source_mut().source_mut().reset();
    assert!(is_alarm(generator.try_fill_bytes(&mut [0])), "1,000 samples are not a start-up");

    generator.source_mut().source_mut().reset();
    let mut fresh = Generator::new(LowBits::new(script([Ok(after)])), Elias::new());
    assert_eq!(generator.try_next_u64().unwrap(), fresh.try_next_u64().unwrap());
    assert_eq!(generator.source().source().report().repetition_count.seen, 2);
}

#[test]
fn an_unfinished_block_is_dropped_with_the_source_that_filled_it() {
    let bytes = noise(2000);
    let (before, after) = bytes.split_at(1000);
    let chunks = [before, &[0; 10], after].map(packed).map(Ok);
    let mut source = Checked::new(script(chunks), claim(1, 1.0, 40));
    let mut extraction = Extraction::new(&mut source, Peres::new());
    assert!(extraction.next_bytes().is_err());
    extraction.source_mut().reset();
    let mut fresh = Extraction::new(script([Ok(packed(after))]), Peres::new());
    assert_eq!(extraction.next_bytes().unwrap(), fresh.next_bytes().unwrap());
}

/// A source whose failure is found from outside, as by a thermometer, and that goes on regardless.
struct Watched<'a, S>(S, &'a Cell<bool>);

impl<S: Source> Source for Watched<'_, S> {
    type Chunk = S::Chunk;
    type Error = S::Error;

    fn next_chunk(&mut self) -> Result<Option<&S::Chunk>, S::Error> {
        self.0.next_chunk()
    }

    fn has_failed(&self) -> bool {
        self.1.get()
    }
}

#[test]
fn a_failure_between_two_reads_stops_the_bytes_that_were_read_ahead() {
    let (bytes, has_failed) = (noise(3000), Cell::new(false));
    let source = Watched(script(bytes.chunks(1000).map(packed).map(Ok)), &has_failed);
    let mut generator = Generator::new(Checked::new(source, claim(1, 1.0, 40)), VonNeumann::new());
    generator.try_next_u32().unwrap();
    has_failed.set(true);
    assert_eq!(generator.try_next_u32(), Err(Error::Failed));
    has_failed.set(false);
    let mut fresh = Generator::new(script([Ok(packed(&bytes[2000..]))]), VonNeumann::new());
    assert_eq!(generator.try_next_u64().unwrap(), fresh.try_next_u64().unwrap());
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1951),
        failure_persistence: None,
        cases: 1000,
        ..Config::default()
    })]

    #[test]
    fn a_word_at_a_time_equals_a_bit_at_a_time(
        runs in vec(prop_oneof![30 => 1..4_usize, 1 => 1..90_usize], 0..1200),
        chunk_len in prop_oneof![1..3000_usize, Just(1024), Just(4096)],
        min_entropy in 0.1..1.0,
        exponent in 8..60_u32,
        lean in 0..3_usize,
    ) {
        let run = |(index, &len)| vec![index % 2 == 0; len + index % 2 * lean];
        let bits: Vec<bool> = runs.iter().enumerate().flat_map(run).collect();
        let mut tuned = Tests::new(claim(1, min_entropy, exponent));
        let mut plain = tuned.clone();
        for chunk in bits.chunks(chunk_len) {
            let expected = chunk.iter().try_for_each(|&bit| plain.check(bit));
            prop_assert_eq!(tuned.check_bits(&chunk.iter().copied().collect()), expected);
            if expected.is_err() {
                tuned.reset();
                plain.reset();
            }
        }
        prop_assert_eq!(tuned.report(), plain.report());
    }
}
