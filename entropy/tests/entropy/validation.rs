//! The IID track, the restart tests and conditioning, against what NIST's tools found.

use std::path::Path;

use entropy::assess::{Assessment, Iid, IidTest, Recording, Restart, RestartFailure, Verdict};
use entropy::health::Claim;
use entropy::{Bits, Conditioner, Conditioning};
use rand::RngExt;
use serde_json::{Value, from_value, json};

use crate::sources::{by_name, echo, generate};

const TRUE_BYTES: &str = "truerand_8bit.bin";
const TRUE_NIBBLES: &str = "truerand_4bit.bin";

fn reference(part: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../data/sp800_90b.json")).unwrap()[part].take()
}

fn recording(samples: Vec<u8>) -> Recording {
    Recording::new(samples, None).unwrap()
}

fn is_public(name: &str) -> bool {
    Path::new(name).extension().is_some()
}

fn is_bits(name: &str) -> bool {
    name.ends_with("1bit.bin") || name.ends_with("bits.bin")
}

fn load(name: &str) -> Recording {
    recording(if is_public(name) {
        let data =
            std::env::var_os("ROTA_TEST_DATA").expect("ROTA_TEST_DATA names the data folder");
        std::fs::read(Path::new(&data).join("nist").join(name)).unwrap()
    } else {
        by_name(name, 1)
    })
}

#[track_caller]
fn assert_close(ours: impl IntoIterator<Item = f64>, theirs: &Value, name: &str) {
    let ours: Vec<_> = ours.into_iter().collect();
    let theirs: Vec<Option<f64>> = from_value(theirs.clone()).unwrap();
    let theirs: Vec<_> = theirs.into_iter().flatten().collect();
    let is_close =
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(is_close, "{name}: {ours:?}, {theirs:?}");
}

fn check_iid(is_chosen: fn(&str) -> bool) {
    for (name, theirs) in reference("iid").as_object().unwrap().iter().filter(|it| is_chosen(it.0))
    {
        let Iid { tests, assessed, .. } = Iid::of(&load(name), 0);
        assert_close(tests.iter().map(|it| it.statistic), &theirs["statistics"], name);
        assert_close(tests.iter().filter_map(|it| it.p_value), &theirs["p_values"], name);
        // With too few samples, the tool's degrees of freedom are negative.
        let freedom = [0, 1].map(|at| theirs["degrees_of_freedom"][at].as_f64().unwrap().max(0.0));
        assert_close(
            tests.iter().filter_map(|it| it.degrees_of_freedom).map(f64::from),
            &json!(freedom),
            name,
        );
        assert_eq!(
            assessed.is_none(),
            ["ringOsc-nist.bin", "rand8_short.bin", "echo", "gaps"].contains(&name.as_str()),
            "{name}"
        );
        assert_close(assessed, &json!([assessed.map(|_| &theirs["estimate"])]), name);
    }
}

fn check_restarts(is_chosen: fn(&str) -> bool) {
    for theirs in reference("restart").as_array().unwrap() {
        let (name, h_initial) =
            (theirs["source"].as_str().unwrap(), theirs["h_initial"].as_f64().unwrap());
        if !is_chosen(name) {
            continue;
        }
        let rows = load(name);
        let ours = if theirs["iid"] == true {
            Restart::of_iid(&rows, h_initial, 0)
        } else {
            Restart::of(&rows, h_initial)
        };
        let ours = ours.unwrap();
        assert_eq!(
            json!([ours.passed, ours.max_count]),
            json!([theirs["passed"], theirs["max_count"]]),
            "{name}"
        );
        assert_close(
            ours.h_rows.into_iter().chain(ours.h_columns),
            &json!([theirs["h_rows"], theirs["h_columns"]]),
            name,
        );
        // The tool simulates its cutoff, which varies from run to run.
        assert!(
            u64::from(ours.cutoff).abs_diff(theirs["cutoff"].as_u64().unwrap()) <= 1,
            "{name}: {}",
            ours.cutoff
        );
        assert_eq!(ours.assessed.is_some(), ours.passed);
    }
}

#[test]
fn generated_samples_agree_with_ea_iid() {
    check_iid(|name| !is_public(name));
}

#[test]
fn generated_samples_agree_with_ea_restart() {
    check_restarts(|name| !is_public(name));
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn nists_bits_agree_with_ea_iid() {
    check_iid(|name| is_public(name) && is_bits(name));
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn nists_true_bytes_agree_with_ea_iid() {
    check_iid(|name| name == TRUE_BYTES);
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn nists_true_nibbles_agree_with_ea_iid() {
    check_iid(|name| name == TRUE_NIBBLES);
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn nists_other_samples_agree_with_ea_iid() {
    check_iid(|name| {
        is_public(name) && !is_bits(name) && ![TRUE_BYTES, TRUE_NIBBLES].contains(&name)
    });
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn nists_samples_agree_with_ea_restart() {
    check_restarts(is_public);
}

#[test]
fn conditioning_agrees_with_nists_tool() {
    for theirs in reference("conditioning").as_array().unwrap() {
        let (input, output, width, entropy) = from_value(theirs["arguments"].clone()).unwrap();
        let (ours, name) =
            (Conditioning::new(input, output, width, entropy).unwrap(), theirs.to_string());
        assert_close([ours.vetted()], &json!([theirs["vetted"]]), &name);
        assert_close([0.9, 1.0].map(|it| ours.unvetted(it).unwrap()), &theirs["unvetted"], &name);
    }
    let is_full = |input, width, entropy| {
        Conditioning::new(input, 256, width, entropy).unwrap().has_full_entropy()
    };
    assert_eq!(
        [is_full(320, 256, 320.0), is_full(999, 256, 319.9), is_full(999, 255, 999.0)],
        [true, false, false]
    );
    assert!(Conditioning::new(8, 8, 8, 8.1).is_err() && Conditioning::new(8, 0, 8, 1.0).is_err());
}

#[test]
fn our_conditioner_has_full_entropy_at_every_claim() {
    for thousandths in 1..=8000 {
        let claim = |width| {
            Claim::new(
                width,
                f64::from(thousandths * width) / 8000.0 + 1e-3 * f64::from(thousandths < 8),
            )
        };
        let of_bits = Conditioner::<Bits>::new(claim(1).unwrap()).conditioning();
        let of_words = Conditioner::<[u32]>::new(claim(24).unwrap()).conditioning();
        for conditioning in
            [of_bits, of_words, Conditioner::<[u8]>::new(claim(8).unwrap()).conditioning()]
        {
            assert!(
                conditioning.has_full_entropy() && conditioning.vetted() > 256.0 - 1e-8,
                "{conditioning:?}"
            );
        }
    }
}

/// Each of the 22 tests rejects about one in 1,000, and some move together.
#[test]
fn independent_samples_are_seldom_rejected() {
    let fails = |&seed: &u64| {
        !Iid::of(&recording(echo(800, seed, [1, 3][seed as usize % 2], 1, 0.0)), seed).passed
    };
    let rejected = (0..400).filter(fails).count();
    assert!((2..=16).contains(&rejected), "{rejected} of 400");
}

fn check_weak_dependence(name: &str) {
    let (mut caught, mut differ) = ([0, 0], 0);
    for (seed, theirs) in (0..).zip(reference("passes")[name].as_str().unwrap().bytes()) {
        // The tool aborts on bits that are exactly balanced.
        if theirs == b'-' {
            continue;
        }
        let fails = [!Iid::of(&recording(by_name(name, seed)), seed).passed, theirs == b'0'];
        caught = [0, 1].map(|side| caught[side] + u32::from(fails[side]));
        differ += u32::from(fails[0] != fails[1]);
    }
    println!("{name}: {caught:?} caught, and {differ} verdicts differ");
    // Near the threshold, the shuffles decide.
    assert!(caught[1] >= 20 && caught[0].abs_diff(caught[1]) <= 5 && differ <= 12);
}

#[test]
fn weak_dependence_of_bits_is_caught_where_nists_tool_catches_it() {
    check_weak_dependence("weak_bits");
}

#[test]
fn weak_dependence_of_nibbles_is_caught_where_nists_tool_catches_it() {
    check_weak_dependence("weak_nibbles");
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_threads() {
    let samples = recording(by_name("bell", 1));
    let on = |threads, seed| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| Iid::of(&samples, seed))
    };
    assert!([2, 3, 7].into_iter().all(|threads| on(threads, 5) == on(1, 5)));
    assert_ne!(on(1, 5).tests, on(1, 6).tests);
}

#[test]
fn a_failure_gives_no_figure_and_says_what_it_means_and_what_was_left_out() {
    let mut assessment = Assessment::of(&recording(by_name("echo", 1)));
    let iid = assessment.iid.insert(Iid::of(&recording(by_name("echo", 1)), 0)).clone();
    assert!(iid.failed.contains(&IidTest::Periodicity(8)));
    assert_eq!((iid.assessed, &iid.not_run[..]), (None, &[IidTest::Compression][..]));
    assert_eq!(from_value::<Iid>(json!(iid)).unwrap().failed, iid.failed);
    let page = assessment.to_html("a", &[]);
    for text in [&assessment.to_string(), &page] {
        assert!(text.contains("lag 8 test failed: values that are 8 apart are equal too often."));
        assert!(
            text.contains("The compression test was not run") && !text.contains("IID by design")
        );
    }
    assert_eq!(page.matches("<svg").count(), 3 + 18);

    let drifting =
        generate(9000, 1, |rng, past| rng.random_range(0..5 + (past.len() / 8000) as u8));
    let iid = Iid::of(&recording(drifting), 0);
    assert!(iid.failed.contains(&IidTest::GoodnessOfFit) && iid.not_run.len() == 19);
}

#[test]
fn odd_samples_get_a_verdict() {
    let verdict = |samples| Iid::of(&recording(samples), 0);
    assert_eq!(verdict(vec![7; 500]).assessed, Some(0.0));
    // The standard fails bits with too few ones for its test of independence.
    let sparse = verdict(generate(5000, 1, |rng, _| rng.random_bool(0.01).into()));
    assert_eq!((sparse.tests[0].verdict, sparse.assessed), (Verdict::Failed, None));
    assert_eq!(verdict(echo(3000, 1, 8, 1, 0.0).repeat(2)).tests[2].verdict, Verdict::Failed);
    for (len, bits) in (2..45).flat_map(|len| [1, 2, 8].map(|bits| (len, bits))) {
        assert!(
            verdict(echo(len, 1, bits, 1, 0.0)).tests.iter().all(|it| it.statistic.is_finite())
        );
    }
}

#[test]
fn restarts_that_depend_on_each_other_fail_the_iid_track_by_their_columns() {
    let rows = recording(echo(1_000_000, 1, 2, 1000, 0.02));
    let restart = Restart::of_iid(&rows, 1.9, 0).unwrap();
    assert_eq!((restart.failed, restart.assessed), (Some(RestartFailure::Iid), None));
    assert!(restart.iid_rows.unwrap().passed && !restart.iid_columns.unwrap().passed);
    assert!(Restart::of(&rows, 2.1).is_err() && Restart::of(&recording(vec![0, 1]), 0.5).is_err());
}
