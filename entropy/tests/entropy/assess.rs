//! The assessment: its numbers, its advice, and odd input.

use std::path::Path;

use entropy::assess::{Advice, Assessment, Estimator, MAX_SAMPLES, Recording, Track, Warning};
use entropy::read::{Samples, TextIntervals, U32Intervals};
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

fn assess(samples: Vec<u8>) -> Assessment {
    Assessment::of(&Recording::new(samples, None).unwrap())
}

/// Samples of which each may depend on those before it.
fn generate(len: usize, mut next: impl FnMut(&mut ChaCha8Rng, &[u8]) -> u8) -> Vec<u8> {
    let (mut rng, mut samples) = (ChaCha8Rng::seed_from_u64(90), Vec::new());
    while samples.len() < len {
        samples.push(next(&mut rng, &samples));
    }
    samples
}

/// Samples of `bits` bits, of which a third copy the one `lag` back.
fn echo(len: usize, bits: u32, lag: usize) -> Vec<u8> {
    generate(len, |rng, past| match past.len().checked_sub(lag) {
        Some(back) if rng.next_u32() % 3 == 0 => past[back],
        _ => (rng.next_u32() >> (32 - bits)) as u8,
    })
}

#[track_caller]
fn assert_close(ours: &Value, theirs: &Value, path: &str) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            assert!(ours.keys().eq(theirs.keys()), "{path}");
            for (key, value) in ours {
                assert_close(value, &theirs[key], &format!("{path}/{key}"));
            }
        }
        (Value::Number(a), Value::Number(b)) => {
            assert!((a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-6, "{path}: {a}, {b}");
        }
        _ => assert_eq!(ours, theirs, "{path}"),
    }
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn every_value_for_nists_samples_agrees_with_its_tool() {
    let data = std::env::var_os("ROTA_TEST_DATA").expect("ROTA_TEST_DATA names the data folder");
    let read = |name: &str| std::fs::read(Path::new(&data).join("nist").join(name)).unwrap();
    let expected: Value = serde_json::from_slice(&read("expected.json")).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert_eq!(files.len(), 10);
    for (name, expected) in files {
        assert_close(&serde_json::to_value(assess(read(name)).estimates).unwrap(), expected, name);
    }
}

/// The expected values are what NIST's tool 1.1.7 gives for these samples, in the standard's order.
#[test]
fn generated_samples_agree_with_nists_tool() {
    let cases: [(_, &[f64], &[f64]); 3] = [
        (
            echo(150_000, 1, 16),
            &[
                0.989_710_8,
                0.888_690_2,
                0.995_702_4,
                0.780_017_3,
                0.909_938_6,
                0.863_187_9,
                0.939_662_5,
                0.582_617_6,
                0.990_627_8,
                0.986_323_7,
            ],
            &[],
        ),
        (
            echo(20_000, 3, 100),
            &[
                2.868_905_4,
                2.746_827_5,
                2.246_721_2,
                2.856_330_0,
                1.243_693_5,
                2.904_133_6,
                2.891_530_2,
            ],
            &[
                0.982_625_6,
                0.849_752_8,
                0.997_828_6,
                0.699_721_1,
                0.918_131_1,
                0.812_934_8,
                0.978_032_8,
                0.979_706_3,
                0.986_765_0,
                0.984_311_0,
            ],
        ),
        (
            echo(120_000, 8, 2),
            &[
                7.614_393_4,
                7.614_393_4,
                3.144_431_4,
                3.336_872_5,
                1.554_269_4,
                2.582_857_2,
                3.336_952_8,
            ],
            &[
                0.996_047_3,
                0.946_742_1,
                0.999_142_9,
                0.715_368_0,
                0.910_483_0,
                0.449_703_1,
                0.949_246_5,
                0.286_124_0,
                0.387_680_5,
                0.997_173_3,
            ],
        ),
    ];
    for (samples, literal, bitstring) in cases {
        let estimates = assess(samples).estimates;
        for (ours, theirs) in [(estimates.literal, literal), (estimates.bitstring, bitstring)] {
            assert_eq!(ours.len(), theirs.len());
            for ((name, ours), theirs) in ours.into_iter().zip(theirs) {
                assert!((ours - theirs).abs() < 1e-6, "{name}: {ours} is not {theirs}");
            }
        }
    }
}

#[test]
fn the_limiting_estimator_bias_and_autocorrelation_are_found() {
    let assessment = assess(echo(50_000, 4, 7));
    assert_eq!(assessment.estimates.limiting(), (Track::Literal, Estimator::Lag));
    let statistics = &assessment.statistics;
    for values in [&statistics.autocorrelation, &statistics.low_bit_autocorrelation] {
        assert!((values[6] - 1.0 / 3.0).abs() < 0.02 && values[0].abs() < statistics.chance_level);
    }
    assert!(assessment.to_string().contains("the lag prediction estimate, on the literal track"));

    let statistics = assess(vec![1, 3, 1, 0]).statistics;
    assert_eq!(
        (statistics.histogram, statistics.share_of_ones),
        (vec![1, 2, 0, 1], vec![0.75, 0.25])
    );
    // The deviations are -1, 7, -1 and -5 quarters.
    assert_eq!(statistics.autocorrelation, [-9.0 / 76.0, -34.0 / 76.0, 5.0 / 76.0]);
}

#[test]
fn the_advice_fits_the_source() {
    let fair = || generate(100_000, |rng, _| rng.random_range(0..2));
    let with = |change: fn(&mut [u8])| {
        let mut samples = fair();
        change(&mut samples);
        samples
    };
    for (samples, advice) in [
        (fair(), Advice::Peres),
        (generate(100_000, |rng, _| rng.random_bool(0.02).into()), Advice::Peres),
        (echo(100_000, 1, 1), Advice::Blum { order: 1 }),
        (echo(100_000, 1, 5), Advice::Blum { order: 5 }),
        (echo(100_000, 1, 20), Advice::Conditioner),
        (echo(100_000, 8, 64), Advice::Conditioner),
        (echo(100_000, 1, 128), Advice::Conditioner),
        (with(|bits| bits[5000..5300].fill(0)), Advice::Conditioner),
        (with(|bits| bits.copy_within(..2000, 9000)), Advice::Conditioner),
        (generate(100_000, |rng, _| rng.random::<u8>() & !1), Advice::Conditioner),
        (generate(100_000, |_, past| past.len() as u8), Advice::NoEntropy),
        (echo(999, 8, 1), Advice::TooShort),
    ] {
        assert_eq!(assess(samples).advice, advice);
    }
}

#[test]
fn the_result_is_the_lowest_of_both_tracks_and_the_claim_is_not_above_it() {
    for (samples, track) in [
        (echo(20_000, 3, 100), Track::Literal),
        (generate(20_000, |rng, _| rng.random()), Track::Bitstring),
    ] {
        let assessment = assess(samples);
        let (estimates, claim) = (&assessment.estimates, assessment.safe_claim());
        let width = f64::from(estimates.bits_per_symbol);
        let bitstring = estimates.bitstring.values().map(|value| value * width);
        let lowest = estimates.literal.values().copied().chain(bitstring).fold(8.0, f64::min);
        assert_eq!((estimates.assessed, estimates.limiting().0), (lowest, track));
        assert!(claim <= lowest && claim > lowest - 0.001);
    }
}

#[test]
fn values_whose_low_bits_mislead_get_a_warning() {
    let warning = |recording| Assessment::of(&recording).warnings.get(1).copied();
    let of_log = |log: String| {
        warning(Recording::from_intervals(TextIntervals::new(log.as_bytes()), None).unwrap())
    };
    let steady = "0.125\n0.013\n0.3\n".repeat(20);
    assert_eq!(of_log(steady.clone()), None);
    let uneven = Warning::UnevenPlaces { places: 6, values: 1 };
    assert_eq!(of_log(steady.clone() + "0.300004\n"), Some(uneven));
    assert_eq!(of_log(steady + "0.30000000000000004\n"), None);
    for len in [30, 3000] {
        let times: Vec<_> = (0..len).map(|time| time.to_string()).collect();
        assert_eq!(of_log(times.join("\n")), Some(Warning::Rising));
    }

    let of_words = |words: [u32; 2]| {
        let bytes = words.map(u32::to_be_bytes).concat();
        warning(Recording::from_low_bits(U32Intervals::big_endian(&bytes[..]), None).unwrap())
    };
    assert_eq!(of_words([0x300, 0x400]), Some(Warning::Padding { bits: 8 }));
    assert_eq!([[0x380, 0x400], [0, 0]].map(of_words), [None; 2]);
}

#[test]
fn rank_is_advised_only_for_intervals_without_drift() {
    for (growth, advice) in [(0, Advice::Rank), (4, Advice::Conditioner)] {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let interval = |event: u32| rng.random_range(0..100_000 + growth * event);
        let bytes: Vec<_> = (0..50_000).map(interval).flat_map(u32::to_be_bytes).collect();
        let recording = Recording::from_intervals(U32Intervals::big_endian(&bytes[..]), None);
        assert_eq!(Assessment::of(&recording.unwrap()).advice, advice);
    }
}

#[test]
fn balanced_constant_and_periodic_samples_get_an_answer() {
    let half = generate(50_000, |rng, _| rng.random_range(0..2));
    let balanced = half.iter().copied().chain(half.iter().rev().map(|bit| 1 - bit)).collect();
    let estimates = assess(balanced).estimates;
    assert_eq!(estimates.literal.len(), 10);
    assert!((0.6..1.0).contains(&estimates.assessed));

    for pattern in [&[7][..], &[0], &[0, 1], &[3, 200], &[1, 2, 250]] {
        let assessment = assess(pattern.repeat(30_000));
        assert_eq!(assessment.estimates.assessed.to_string(), "0", "{pattern:?}");
        assert_eq!(assessment.advice, Advice::NoEntropy);
    }
}

#[test]
fn every_short_input_gets_finite_estimates_within_its_width() {
    let every_string = (2..=6).flat_map(|len| {
        (0..3_u32.pow(len)).map(move |n| (0..len).map(|i| (n / 3_u32.pow(i) % 3) as u8).collect())
    });
    let edges = [17, 18, 19, 63, 64, 65, 128, 129, 4095, 4096, 6005, 6006, 6012];
    let edges = edges.into_iter().flat_map(|len| [echo(len, 1, 1), echo(len, 8, 1)]);
    for samples in every_string.chain(edges) {
        let assessment = assess(samples);
        let estimates = &assessment.estimates;
        let width = f64::from(estimates.bits_per_symbol);
        assert!(
            estimates.literal.values().all(|value| (0.0..=width).contains(value)),
            "{estimates:?}"
        );
        assert!(
            estimates.bitstring.values().all(|value| (0.0..=1.0).contains(value)),
            "{estimates:?}"
        );
        assert!(!assessment.to_string().contains("NaN"));
    }
}

#[test]
fn a_recording_may_have_exactly_the_most_samples() {
    assert_eq!(Recording::new(vec![0; MAX_SAMPLES], None).unwrap().samples().len(), MAX_SAMPLES);
}

#[test]
fn what_cannot_be_assessed_is_named() {
    let endless = Samples::bytes(std::io::repeat(1), 1, 1).unwrap();
    let blank_rows = std::io::Read::chain(&b"1\n2\n"[..], std::io::repeat(b'\n'));
    for (outcome, cause) in [
        (Recording::new(vec![], None), "at least 2 samples"),
        (Recording::new(vec![1], None), "this has 1"),
        (Recording::new(vec![1, 3, 4], Some(2)), "sample 3 is 4, which does not fit in 2 bits"),
        (Recording::new(vec![1, 1], Some(9)), "from 1 to 8, not 9"),
        (Recording::new(vec![0; MAX_SAMPLES + 1], None), "more than 20000000 samples"),
        (Recording::from_low_bits(endless, None), "more than 20000000 samples"),
        (Recording::from_intervals(TextIntervals::new(blank_rows), None), "gave no sample"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn decimal_intervals_count_in_their_finest_place() {
    let log = "seconds\n0.001\n2\n1.250\n0.3\n0\n";
    let recording = Recording::from_intervals(TextIntervals::new(log.as_bytes()), None).unwrap();
    assert_eq!(recording.samples(), [1_u32, 2000, 1250, 300, 0].map(|ticks| ticks as u8));
}

#[test]
fn progress_counts_every_step() {
    let mut steps = Vec::new();
    let recording = Recording::new(echo(100, 8, 1), None).unwrap();
    Assessment::with_progress(&recording, |done, total| steps.push((done, total)));
    assert!(steps.into_iter().eq((0..=15).map(|done| (done, 15))));
}

#[test]
fn the_page_is_self_contained_and_a_name_stays_text() {
    for samples in [echo(5000, 8, 1), vec![0, 0], vec![0, 1]] {
        let page = assess(samples).to_html("<script>\"&", &["<script>".into()]);
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
        assert!(page.matches("<svg").count() >= 2 && page.contains("not a certification"));
        assert!(["href", "src=", "url(", "NaN"].iter().all(|word| !page.contains(word)));
    }
}
