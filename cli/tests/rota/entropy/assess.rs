//! `rota entropy assess`.

use serde_json::Value;

use super::{Folder, assert_stderr, seeded_bytes, test_data};

fn json(mut command: assert_cmd::Command) -> Value {
    serde_json::from_slice(&command.arg("--json").assert().success().get_output().stdout).unwrap()
}

#[test]
fn assess_prints_a_summary_warns_of_a_short_file_and_writes_a_report() {
    let folder = Folder::with(&[("a", &seeded_bytes(20_000))]);
    let output = folder.assess("a --report a.html").assert().success().get_output().clone();
    let summary = String::from_utf8(output.stdout).unwrap();
    for words in [
        "Limited by: ",
        "Bias: ",
        "Autocorrelation: ",
        "rota entropy extract a --format samples --bits 8 --method peres",
        "not a certification",
    ] {
        assert!(summary.contains(words), "{summary}");
    }
    assert!(output.stderr.starts_with(b"warning: there are only 20000 samples"));
    assert!(folder.read("a.html").starts_with(b"<!DOCTYPE html>"));
    folder.assess("a --report -").assert().stdout(folder.read("a.html"));
}

#[test]
fn the_advised_commands_run_and_release_no_more_than_was_assessed() {
    let bytes = seeded_bytes(40_000);
    let mut time = 0;
    let rows = bytes.iter().map(|&gap| {
        time += u32::from(gap);
        format!("x;{time},0\n")
    });
    let log: String = ["tube;it's time\n".into()].into_iter().chain(rows).collect();
    let bits: Vec<_> = bytes.iter().map(|byte| byte & 1).collect();
    let folder = Folder::with(&[("-a $b", &bits), ("two", &bytes), ("t.csv", log.as_bytes())]);
    for args in [
        &["--", "-a $b"][..],
        &["two", "--channels", "2", "--channel", "2"],
        &["t.csv", "--column", "it's time", "--timestamps", "--decimal-comma"],
    ] {
        let assess = |flags: &str| {
            let output = folder.assess(flags).args(args).output().unwrap();
            String::from_utf8(output.stdout).unwrap()
        };
        let estimates: Value = serde_json::from_str(&assess("--json")).unwrap();
        let entropy =
            estimates["assessed"].as_f64().unwrap() * estimates["samples"].as_f64().unwrap();
        let summary = assess("--report page");
        let commands: Vec<_> = summary
            .lines()
            .filter_map(|line| line.strip_prefix("  rota entropy extract "))
            .collect();
        assert_eq!(commands.len(), 2, "{summary}");
        for command in commands {
            let mut extract = assert_cmd::Command::from_std(folder.command("extract"));
            extract.args(shlex::split(command).unwrap()).assert().success();
            let page = String::from_utf8(folder.read("page")).unwrap();
            assert!(page.replace("&quot;", "\"").contains(command), "{command}");
        }
        let share = folder.read("random.bin").len() as f64 * 8.0 / entropy;
        assert!((0.75..=0.8).contains(&share), "{args:?}: {share}");
    }
}

#[test]
fn the_same_samples_in_any_format_get_the_same_estimates() {
    let samples = seeded_bytes(2000);
    let wide = || samples.iter().map(|&sample| u16::from(sample) + 0x300);
    let header =
        b"RIFF\xc4\x0f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0@\x1f\0\0\x80>\0\0\x02\0\x10\0data\xa0\x0f\0\0";
    let rows: Vec<_> = wide().map(|ticks| format!("x;{ticks}e-6\r\n")).collect();
    let folder = Folder::with(&[
        ("a", &samples),
        ("two", &samples.iter().flat_map(|&sample| [0, sample]).collect::<Vec<_>>()),
        (
            "a.wav",
            &header.iter().copied().chain(wide().flat_map(u16::to_le_bytes)).collect::<Vec<_>>(),
        ),
        ("a.u32be", &wide().flat_map(|ticks| u32::from(ticks).to_be_bytes()).collect::<Vec<_>>()),
        ("a.csv", format!("\u{feff}Cellar\r\n\r\ntube;Gap\r\n{}", rows.concat()).as_bytes()),
        ("low", &samples.iter().map(|sample| sample & 1).collect::<Vec<_>>()),
    ]);
    let expected = json(folder.assess("a"));
    for args in ["two --channels 2 --channel 2", "a.wav", "a.u32be", "a.csv --column gap"] {
        assert_eq!(json(folder.assess(args)), expected, "{args}");
    }
    assert_eq!(json(folder.assess("a.wav --bits 1")), json(folder.assess("low")));
    assert_stderr(folder.assess("a.wav"), 0, "assessing the low 8 bits of each value");
    assert_eq!(json(folder.assess("a --format bits"))["samples"], 16_000);
    assert_eq!(json(folder.assess("low --bits 4"))["bits_per_symbol"], 4);
}

#[test]
fn bad_input_names_the_cause_and_spoils_no_file() {
    let folder =
        Folder::with(&[("a", &[1, 3, 4]), ("one", &[1]), ("none", &[]), ("t.csv", b"5\n7\n6\n")]);
    for (args, cause) in [
        ("a --bits 2 --report one", "a: sample 3 is wider than the 2 bits declared"),
        ("a --bits 9", "1..=8"),
        ("a --format bits --bits 2", "--bits above 1 needs"),
        ("one", "one: an assessment needs at least 2 samples"),
        ("none", "none: it is empty"),
        ("none --format samples", "this has 0"),
        ("t.csv --timestamps", "line 3"),
        ("a --report ./a", "would overwrite the input"),
    ] {
        assert_stderr(folder.assess(args), 2, cause);
    }
    assert_eq!((folder.read("one"), folder.file_count()), (vec![1], 4));
}

#[test]
#[ignore = "needs NIST's samples in ROTA_TEST_DATA"]
fn its_json_is_an_entry_of_nists_results_and_a_million_samples_get_no_warning() {
    let nist = test_data().join("nist");
    let all: Value =
        serde_json::from_slice(&std::fs::read(nist.join("expected.json")).unwrap()).unwrap();
    let mut command = Folder::with(&[]).assess("ringOsc-nist.bin --json");
    let outcome = command.current_dir(nist).assert().success().stderr("");
    let ours: Value = serde_json::from_slice(&outcome.get_output().stdout).unwrap();
    let theirs = &all["files"]["ringOsc-nist.bin"];
    assert!(ours.as_object().unwrap().keys().eq(theirs.as_object().unwrap().keys()));
    assert!(
        (ours["assessed"].as_f64().unwrap() - theirs["assessed"].as_f64().unwrap()).abs() < 1e-6
    );
}
