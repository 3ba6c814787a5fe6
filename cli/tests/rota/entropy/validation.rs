//! The IID track, `restart`, `conditioning` and `--method toeplitz`.

use assert_cmd::Command;
use entropy::health::Claim;
use entropy::{Bits, Extractor, Toeplitz};
use serde_json::{Value, json};

use super::{Folder, assert_stderr, seeded_bytes};

fn json(folder: &Folder, args: &str, status: i32) -> Value {
    let outcome = Command::from_std(folder.command(args)).arg("--json").assert().code(status);
    serde_json::from_slice(&outcome.get_output().stdout).unwrap()
}

#[test]
fn the_iid_track_adds_a_key_and_a_failure_exits_with_1() {
    let good: Vec<_> = seeded_bytes(5000).iter().map(|byte| byte % 4).collect();
    let folder = Folder::with(&[("good", &good), ("bad", &good.repeat(2))]);
    let mut result = json(&folder, "assess good --iid --seed 3", 0);
    let iid = result.as_object_mut().unwrap().remove("iid").unwrap();
    assert_eq!(result, json(&folder, "assess good", 0));
    assert_eq!(json!([iid["passed"], iid["failed"], iid["seed"]]), json!([true, [], 3]));
    assert!(iid["assessed"].as_f64() > result["assessed"].as_f64());

    let iid = json(&folder, "assess bad --iid --report bad.html", 1)["iid"].take();
    assert_eq!(json!([iid["passed"], iid["assessed"]]), json!([false, null]));
    assert!(iid["failed"].as_array().unwrap().contains(&json!("longest_repeated_substring")));
    assert!(String::from_utf8(folder.read("bad.html")).unwrap().contains("a stretch comes twice"));
    assert_stderr(folder.assess("good --seed 3"), 2, "--iid");
}

#[test]
fn restart_and_conditioning_give_their_figures() {
    let bytes = seeded_bytes(125_000);
    let folder = Folder::with(&[("a", &bytes), ("same", &bytes[..125].repeat(1000))]);
    let passed = json(&folder, "restart a --format bits --min-entropy 0.6", 0);
    assert_eq!(json!([passed["passed"], passed["assessed"]]), json!([true, 0.6]));
    let failed = json(&folder, "restart same --format bits --min-entropy 0.6", 1);
    assert_eq!(
        json!([failed["failed"], failed["max_count"], failed["assessed"]]),
        json!(["sanity_check", 1000, null])
    );
    assert_stderr(
        Command::from_std(folder.command("restart a --min-entropy 1")),
        2,
        "this has 125000",
    );

    let args = "conditioning --input-bits 512 --output-bits 256 --input-entropy";
    assert_eq!(
        json(&folder, &format!("{args} 256"), 0),
        json!({"assessed": 255.0, "vetted": true, "full_entropy": false})
    );
    assert_eq!(json(&folder, &format!("{args} 400 --unvetted 0.5"), 0)["assessed"], 128.0);
}

#[test]
fn toeplitz_writes_whole_blocks_and_guards_its_seed_and_its_claim() {
    let bytes = seeded_bytes(9000);
    let (seed, noise) = bytes.split_at(1000);
    let slow: Vec<_> = noise.iter().map(|byte| [0x35, 0xCA][usize::from(byte & 1)]).collect();
    let stuck = [noise, &[0; 50]].concat();
    let folder = Folder::with(&[
        ("seed", seed),
        ("a", noise),
        ("copy", noise),
        ("short", &slow[..999]),
        ("slow", &slow),
        ("stuck", &stuck),
        ("zeros", &[0; 999]),
    ]);
    let args = |input, seed| {
        format!("{input} --method toeplitz --seed-file {seed} --block 1024 --min-entropy 0.625")
    };

    let mut expected = Bits::new();
    Toeplitz::new(Claim::new(1, 0.625).unwrap(), 1024, 64, seed)
        .unwrap()
        .push(&Bits::from(noise.to_vec()), &mut expected);
    assert_eq!(expected.len(), 62 * 512);
    folder.extract(&args("a", "seed")).assert().success().stdout(expected.bytes().to_vec());
    assert_stderr(folder.extract(&args("a", "seed")), 0, "within 2^-58 of uniform");

    folder.refuses(&args("a --bits 8", "seed"), 2, "seed: the seed has 1000 bytes, and needs 1088");
    folder.refuses(&args("a", "zeros"), 2, "plainly not random");
    folder.refuses(&args("a", "a"), 2, "independent of the noise");
    folder.refuses(&args("a -o seed", "seed"), 2, "would overwrite the seed");
    folder.refuses(&args("a", "copy"), 2, "independent of the noise");
    folder.refuses(&args("short", "seed"), 2, "say what a sample is");
    folder.refuses(&args("slow", "seed"), 2, "say what a sample is");
    folder.refuses(&args("stuck -o out", "seed"), 1, "repetition count test failed");
    assert_eq!((folder.file_count(), folder.read("seed")), (7, seed.to_vec()));
}
