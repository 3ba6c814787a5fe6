//! Files that are not raw noise, and come with no `--format`.

use super::{Folder, assert_stderr, seeded_bytes};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn binary_digits_are_bits_however_they_are_laid_out() {
    let packed = seeded_bytes(1000);
    let rows: Vec<_> = packed.iter().map(|byte| format!("{byte:08b}")).collect();
    let digits: Vec<_> = rows.concat().chars().map(String::from).collect();
    let folder = Folder::with(&[
        ("packed", &packed),
        ("string.dat", (rows.concat() + "\n").as_bytes()),
        ("rows.txt", rows.join("\r\n").as_bytes()),
        ("column.csv", format!("Run 10\n\nbit\n{}\n# end\n", digits.join("\n")).as_bytes()),
        ("row.csv", digits.join(",").as_bytes()),
        ("wide.bin", &utf16(&rows.join(" "))),
    ]);
    let stdout = |mut it: assert_cmd::Command| it.assert().success().get_output().stdout.clone();
    let bits = stdout(folder.extract("packed --method von-neumann"));
    let estimates = stdout(folder.assess("packed --format bits --json"));
    for file in ["string.dat", "rows.txt", "column.csv", "row.csv", "wide.bin"] {
        assert_eq!(stdout(folder.extract(&format!("{file} --method von-neumann"))), bits, "{file}");
        assert_eq!(stdout(folder.assess(&format!("{file} --json"))), estimates, "{file}");
        folder.refuses(&format!("{file} --method rank"), 2, "not digits");
    }
    assert_stderr(folder.extract("column.csv --method peres"), 0, "header: line 3, \"bit\"");
    assert_stderr(folder.extract("rows.txt --method rank --format text"), 0, "1000 intervals in");
}

#[test]
fn a_stray_character_among_digits_is_an_error() {
    let text = "0110\n".repeat(5000) + "01x0\n";
    let folder = Folder::with(&[("a", text.as_bytes()), ("b", b"25\n37\n")]);
    folder.refuses("a --method peres --unchecked", 2, "line 5001 has 'x' among its digits");
    folder.refuses("b --method peres --format digits", 2, "no row of the digits 0 and 1");
}

#[test]
fn digits_that_may_be_bits_or_numbers_need_a_format() {
    let rows = |row: fn(usize, u8) -> String| {
        seeded_bytes(500).into_iter().enumerate().map(|(n, byte)| row(n, byte)).collect::<String>()
    };
    let folder = Folder::with(&[
        ("two.csv", rows(|_, byte| format!("{},{}\n", byte & 1, byte >> 7)).as_bytes()),
        ("index.csv", rows(|n, byte| format!("{n},{byte:08b}\n")).as_bytes()),
        (
            "glitch.txt",
            rows(|n, byte| format!("{:07b}{}\n", byte >> 1, 2 * u8::from(n == 9))).as_bytes(),
        ),
    ]);
    assert_stderr(folder.assess("two.csv"), 2, "several columns of the digits 0 and 1");
    for args in ["two.csv --column 2", "index.csv --column 2", "glitch.txt"] {
        assert_stderr(folder.assess(args), 2, "the values look like binary digits");
        folder.assess(&format!("{args} --format text")).assert().success();
    }
}

#[test]
fn containers_and_text_are_refused_by_name_unless_a_format_is_given() {
    let noise = seeded_bytes(2000);
    let hex: Vec<_> = noise.iter().map(|byte| format!("{byte:02x}")).collect();
    for (start, cause) in [
        (&b"fLaC\0\0\0\x22"[..], "not a usable FLAC file"),
        (b"riff\x2e\x91\xcf\x11\xa5\xd6", "the W64 format"),
        (b"RF64\xff\xff\xff\xffWAVEds64", "not a usable WAV file"),
        (b"\x1f\x8b\x08\0", "the gzip format"),
        (b"RIFF\0\0\0\0WAVE", "not a usable WAV file"),
        (&"0.25\r\n0.5\r\n".repeat(2000).into_bytes(), "give --format text"),
        (&utf16(&"25\n5\n".repeat(2000)), "give --format text"),
        (&"True\nFalse\n".repeat(2000).into_bytes(), "give --format text"),
        (&[b"\0\xff", "25\n5\n".repeat(2000).as_bytes()].concat(), "give --format text"),
        (&hex.concat().repeat(3).into_bytes(), "pairs of hex digits"),
    ] {
        let bytes = [start, &noise].concat();
        let folder = Folder::with(&[("a.raw", &bytes)]);
        assert_stderr(folder.assess("a.raw"), 2, cause);
        let mut piped = folder.extract("- --method peres");
        piped.write_stdin(bytes);
        assert_stderr(piped, 2, cause);
        folder.extract("a.raw --method peres --format bits --unchecked").assert().success();
    }
}

#[test]
fn what_is_taken_as_a_header_is_shown() {
    let values: Vec<_> = seeded_bytes(200).iter().map(u8::to_string).collect();
    let folder =
        Folder::with(&[("a.txt", format!("about 6248689\n{}", values.join("\n")).as_bytes())]);
    assert_stderr(folder.extract("a.txt --method rank --timestamps"), 2, "skipped as a header");
    for command in [folder.assess("a.txt"), folder.extract("a.txt --method rank")] {
        assert_stderr(command, 0, "skipped as a header: line 1, \"about 6248689\"\n");
    }
}

#[test]
fn a_hex_dump_is_read_as_its_bytes_and_signed_readings_as_samples() {
    let bytes = seeded_bytes(3000);
    let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    let rows: Vec<_> = pairs.chunks(32).map(<[_]>::concat).collect();
    let readings: Vec<_> =
        bytes.iter().map(|&byte| format!("x,{}", i32::from(byte) - 256)).collect();
    let folder = Folder::with(&[
        ("raw", &bytes),
        ("dump.txt", format!("Run 7\n{}", rows.join("\n")).as_bytes()),
        ("adc.csv", format!("name,ADC0\n{}", readings.join("\n")).as_bytes()),
        ("fault.txt", ("25\n37\n".repeat(40) + "-1\n").as_bytes()),
    ]);
    let stdout = |mut it: assert_cmd::Command| it.assert().success().get_output().stdout.clone();
    for file in ["dump.txt", "adc.csv --column adc0"] {
        assert_eq!(
            stdout(folder.assess(&format!("{file} --json"))),
            stdout(folder.assess("raw --json"))
        );
    }
    for (file, raw) in [
        ("dump.txt --method peres", "raw --method peres"),
        ("dump.txt --bits 8 --method elias", "raw --bits 8 --method elias"),
        (
            "dump.txt --method sha256 --min-entropy 5",
            "raw --bits 8 --method sha256 --min-entropy 5",
        ),
        ("adc.csv --column 2 --method peres", "raw --bits 8 --method peres"),
    ] {
        assert_eq!(stdout(folder.extract(file)), stdout(folder.extract(raw)), "{file}");
    }
    assert_stderr(folder.assess("dump.txt"), 0, "header: line 1, \"Run 7\"");
    assert_stderr(folder.assess("fault.txt"), 2, "give --format readings");
}

#[test]
fn floating_point_times_are_rounded_or_refused() {
    let log = |tick: f64| {
        let times = (0..5000).map(|count| (1.7e9 + f64::from(count) * tick).to_string());
        times.collect::<Vec<_>>().join("\n")
    };
    let folder =
        Folder::with(&[("a.txt", log(0.003).as_bytes()), ("b.txt", log(1.0 / 3.0).as_bytes())]);
    for args in ["a.txt --timestamps", "b.txt --timestamps --resolution 0.333333333333"] {
        let summary = folder.assess(args).assert().success().get_output().stdout.clone();
        assert!(String::from_utf8(summary).unwrap().contains("The source is predictable"));
    }
    assert_stderr(folder.assess("b.txt --timestamps"), 2, "give the clock's --resolution");
}
