//! What `extract` reads and writes.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::{Folder, test_data};

/// Von Neumann's rule turns these 24 bits into `DEBIASED`.
const NOISE: [u8; 3] = [0b1001_1110, 0b0100_0110, 0b1011_0001];
const DEBIASED: u8 = 0b1010_0110;
/// Without reversal, comparison turns these into `DEBIASED` too.
const INTERVALS: [u32; 18] = [256, 1, 1, 256, 7, 7, 9, 3, 2, 4, 5, 6, 8, 1, 3, 2, 1, 9];

/// Frames of two one-byte samples, with `NOISE` in the low bits of the second.
fn stereo() -> Vec<u8> {
    let bits = NOISE.into_iter().flat_map(|byte| (0..8).rev().map(move |place| byte >> place & 1));
    bits.flat_map(|bit| [0, 0x40 | bit]).collect()
}

#[test]
fn standard_input_to_standard_output_with_counts_and_no_progress() {
    let folder = Folder::with(&[]);
    for args in ["- --method von-neumann", "- --method von-neumann --format bits -o -"] {
        let outcome = folder.extract(args).write_stdin([&NOISE[..], &[0b10]].concat()).assert();
        let counts = "32 bits in, 9 bits out (format bits, 1 B written)\n";
        outcome.success().stdout(vec![DEBIASED]).stderr(counts);
    }
}

#[test]
fn every_format_of_bits() {
    let header =
        b"RIFFT\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0@\x1f\0\0\x80>\0\0\x02\0\x08\0data0\0\0\0";
    let wav = [header, &stereo()[..]].concat();
    let mono: Vec<u8> = stereo().into_iter().skip(1).step_by(2).collect();
    let folder = Folder::with(&[("a.WAV", &wav), ("a", &wav), ("two", &stereo()), ("one", &mono)]);
    for args in [
        "a.WAV --channel 2",
        "a --format wav --channel 2",
        "two --format samples --channels 2 --channel 2",
        "two --channels 2 --channel 2",
        "one --format samples",
    ] {
        let outcome = folder.extract(&format!("{args} --method von-neumann")).assert();
        outcome.success().stdout(vec![DEBIASED]);
    }
}

#[test]
fn every_format_of_intervals_with_and_without_reversal() {
    let times: Vec<u32> = (0..=INTERVALS.len()).map(|n| INTERVALS[..n].iter().sum()).collect();
    let rows: Vec<_> = times.iter().map(|&time| format!("x;{time}e-3\r\n")).collect();
    let folder = Folder::with(&[
        ("a.u32be", INTERVALS.map(u32::to_be_bytes).as_flattened()),
        ("little", INTERVALS.map(u32::to_le_bytes).as_flattened()),
        ("times", &times.iter().flat_map(|time| time.to_be_bytes()).collect::<Vec<_>>()),
        ("plain", INTERVALS.map(|ticks| format!("1,{ticks:03}\n")).concat().as_bytes()),
        ("a.csv", format!("tube;Time\r\n{}", rows.concat()).as_bytes()),
    ]);
    for args in [
        "a.u32be",
        "little --format u32le",
        "times --format u32be --timestamps",
        "plain --format text --decimal-comma",
        "a.csv --column time --timestamps",
        "a.csv --column 2 --timestamps",
    ] {
        for (flag, byte) in [("", DEBIASED ^ 0b0101_0101), (" --no-reverse", DEBIASED)] {
            let outcome = folder.extract(&format!("{args} --method interval{flag}")).assert();
            outcome.success().stdout(vec![byte]);
        }
    }
    let counts = "skipped as a header: line 1, \"tube;Time\"\n18 intervals in, 8 bits out (format text, 1 B written)\n";
    folder.extract("a.csv --column 2 --timestamps --method interval").assert().stderr(counts);
}

#[test]
fn bad_usage_and_input_name_the_cause() {
    let folder = Folder::with(&[("noise", &NOISE), ("empty.txt", b""), ("a.csv", b"1,5\n2,6\n")]);
    for (args, cause) in [
        ("absent --method von-neumann", "absent: "),
        ("empty.txt --method von-neumann", "empty.txt: it is empty"),
        ("empty.txt --method von-neumann --format bits", "empty.txt: there are no bits in it"),
        (
            "noise --method interval --format wav",
            "needs --format u32be or u32le or text or readings, not wav",
        ),
        ("noise --method von-neumann --timestamps", "--timestamps needs"),
        ("noise --method von-neumann --format wav", "noise: not a usable WAV file"),
        ("noise --method von-neumann --channels 3 --channel 0", "counted from 1"),
        ("noise --method von-neumann -o absent/out", "cannot write the output: absent/out"),
        ("a.csv --method interval", "choose one with --column"),
    ] {
        folder.refuses(args, 2, cause);
    }
}

#[test]
fn a_failed_run_leaves_the_output_file_as_it_was() {
    let late_fault = "1\n2\n".repeat(50_000) + "oops\n";
    let folder = Folder::with(&[
        ("log", late_fault.as_bytes()),
        ("silence", &vec![0; 1 << 18]),
        ("out", b"precious"),
    ]);
    for output in ["out", "new"] {
        folder.refuses(&format!("log --method interval --unchecked -o {output}"), 2, "line 100001");
        let silence = format!("silence --method von-neumann -o {output}");
        folder.refuses(&silence, 1, "stuck");
        folder.refuses(&format!("{silence} --stall-limit 9999999"), 1, "0 bits out");
    }
    assert_eq!((folder.read("out"), folder.file_count()), (b"precious".to_vec(), 3));
}

#[test]
fn less_than_a_byte_does_not_replace_the_output() {
    let folder = Folder::with(&[("short", &[0b0110_0110]), ("out", b"precious")]);
    folder.refuses("short --method von-neumann -o out", 1, "4 bits out");
    assert_eq!(folder.read("out"), b"precious");
}

#[test]
fn the_input_is_never_overwritten() {
    let folder = Folder::with(&[("noise", &NOISE)]);
    folder.refuses("noise --method von-neumann -o ./noise", 2, "would overwrite the input");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("noise", folder.path("link")).unwrap();
        folder.refuses("noise --method von-neumann -o link", 2, "would overwrite the input");

        let mut redirected = folder.command("extract - --method von-neumann -o noise");
        redirected.stdin(fs::File::open(folder.path("noise")).unwrap());
        assert_eq!(redirected.output().unwrap().status.code(), Some(2));
    }
    assert_eq!(folder.read("noise"), NOISE);
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_links_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with(&[("noise", &NOISE), ("key", b"old and longer")]);
    fs::set_permissions(folder.path("key"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("key", folder.path("link")).unwrap();
    folder.extract("noise --method von-neumann -o link").assert().success().stdout("");
    assert_eq!((folder.read("key"), folder.file_count()), (vec![DEBIASED], 3));
    assert_eq!(fs::metadata(folder.path("key")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::with(&[]);
    let mut command = folder.command("extract - --method von-neumann --unchecked");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    // The input does not end, so only the closed pipe can stop the command.
    let mut stdin = child.stdin.take().unwrap();
    while stdin.write_all(&NOISE).is_ok() {}
    let outcome = child.wait_with_output().unwrap();
    assert_eq!((outcome.status.code(), outcome.stderr), (Some(0), Vec::new()));
}

/// The counts and the FNV-1a hashes come from a separate, bit-at-a-time implementation.
#[test]
#[ignore = "needs the recordings in ROTA_TEST_DATA"]
fn real_recordings() {
    let noise = test_data().join("noise");
    let (raw, wav) =
        ("infnoise-raw.bin --method von-neumann", "mic-8k-s16-mono.wav --method von-neumann");
    let stereo = "mic-8k-s8-stereo.raw --method von-neumann --format samples --channels 2";
    let geiger = "radpro-geiger-intervals.u32be --method interval";
    for (args, counts, hash) in [
        (raw, "8000000 bits in, 2478780", 0x1cc1_a298_db67_65d2),
        (wav, "240000 bits in, 60157", 0x2792_cce0_d031_4535),
        (stereo, "240000 bits in, 63913", 0x1790_020f_2b6c_a45c),
        (&format!("{stereo} --channel 2"), "240000 bits in, 64861", 0x2a69_abff_1968_abee),
        (geiger, "262688 intervals in, 131344", 0xdded_b4da_deab_ff9e),
        (&format!("{geiger} --no-reverse"), "262688 intervals in, 131344", 0x8bb9_ea0a_b1ea_6210),
    ] {
        let outcome = Folder::with(&[])
            .extract(&format!("{args} --unchecked"))
            .current_dir(&noise)
            .assert()
            .success();
        let output = outcome.get_output();
        assert!(output.stderr.starts_with(format!("{counts} bits out").as_bytes()), "{output:?}");
        assert_eq!(fnv_1a(&output.stdout), hash, "{args}");
    }
}

fn fnv_1a(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}
