//! Clock times, floating-point times, readings and hex dumps.

use std::fmt::Write;
use std::io::Read;

use entropy::read::{HexDump, TextIntervals};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::readers::{Trickle, drain};
use crate::text_files::{outcome, read};

#[test]
fn clock_times_in_any_usual_spelling_give_the_same_intervals() {
    for (text, column) in [
        (
            "time\n2024-02-29T23:59:59.75Z\n2024-03-01T00:00:00.25Z\n2024-03-01T00:01:00.000000001Z\n",
            "",
        ),
        (
            "2024-02-29t23:59:59.75z\n2024-03-01T01:00:00.25+01:00\n2024-02-29T18:31:00.000000001-0530",
            "",
        ),
        (
            "Run 7\n\n2024-02-29 23:59:59.75\n2024-03-01 00:00:00.250\n2024-03-01 00:01:00.000000001\n",
            "",
        ),
        (
            "n;Time\n1;29.02.2024 23:59:59,75\n2;01.03.2024 00:00:00,25\n3;1.3.2024 0:01:00,000000001\n",
            "time",
        ),
        (
            "2024/02/29 23:59:59.75 UTC,a\n2024/03/01 00:00:00.25 UTC,b\n2024/03/01 00:01:00.000000001 UTC,c",
            "1",
        ),
        ("20240229T235959.75Z\n20240301T000000.25Z\n20240301T000100.000000001Z\n", ""),
        ("9:59:59.75\n10:00:00.25\n10:01:00.000000001\n", ""),
    ] {
        assert_eq!(read(text, column), "0.5 59.750000001", "{text}");
    }
    assert_eq!(read("2024-03-01 10:00:00.5\n3\n4\n", ""), "3 4");
    for (text, cause) in [
        ("2024-03-01T10:00:00Z\n2024-03-01T10:00:01\n", "line 2: cannot read"),
        ("2024-02-30T10:00:00\n2024-03-01T10:00:01\n2024-03-01T10:00:02\n", "line 1: cannot read"),
        ("03/01/24 10:00:00\n03/01/24 10:00:01\n", "as a time"),
        ("23:59:59\n00:00:01\n", "00:00:01 follows a time 86398 s later"),
        ("2024-03-01T10:00:00,17\n2024-03-01T10:00:01,3\n", "several columns"),
    ] {
        assert!(read(text, "").contains(cause), "{text}: {}", read(text, ""));
    }
}

/// The ticks of 300 events, and their intervals.
fn ticks(longest: u32) -> (Vec<f64>, Vec<u32>) {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let gaps: Vec<_> = (0..300).map(|_| rng.random_range(1..longest)).collect();
    let times = (0..=gaps.len()).map(|count| gaps[..count].iter().copied().map(f64::from).sum());
    (times.collect(), gaps)
}

fn intervals(times: &[f64], write: impl Fn(f64) -> String, resolution: &str) -> String {
    let log = times.iter().map(|&time| write(time) + "\n").collect::<String>();
    outcome(
        TextIntervals::new(log.as_bytes())
            .with_timestamps(true)
            .with_resolution(resolution.parse().unwrap()),
    )
}

#[test]
fn floating_point_times_give_the_intervals_of_their_clock() {
    const EPOCH: f64 = 1_709_287_200.123_456_7;
    type Format = fn(f64) -> String;
    let cases: [(u32, i32, Format); _] = [
        (3, -3, |ticks| (EPOCH + ticks * 1e-3).to_string()),
        (900_000, -6, |ticks| format!("{:.9}", EPOCH.floor() + ticks * 1e-6)),
        (5000, -4, |ticks| (EPOCH + ticks * 1e-4 - EPOCH).to_string()),
        (5000, -3, |ticks| format!("{:.18e}", ticks * 1e-3)),
        (40, -1, |ticks| (0..ticks as i64).fold(0.0, |sum, _| sum + 0.1_f64).to_string()),
        (500, -2, |ticks| format!("{:.8}", (ticks * 0.01) as f32)),
        // These are exact, and stay as they are.
        (900_000, -6, |ticks| format!("{:.6}", EPOCH.floor() + ticks * 1e-6)),
        (900_000, -9, |ticks| format!("1709287200.{:09}", ticks.abs())),
    ];
    for (longest, exponent, write) in cases {
        let (times, gaps) = ticks(longest);
        let exact = gaps.iter().fold(String::new(), |log, gap| format!("{log}{gap}e{exponent}\n"));
        assert_eq!(intervals(&times, write, "0"), read(exact, ""), "{}", write(times[9]));
    }
}

#[test]
fn floating_point_times_of_an_unknown_clock_need_its_resolution() {
    let (times, gaps) = ticks(9000);
    let write = |tick: f64| move |ticks: f64| (1.7e9 + ticks * tick).to_string();
    let in_ticks = gaps.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    for (tick, resolution) in [(1.0 / 32_768.0, "0"), (1e-7, "0"), (1e-7, "1e-7")] {
        assert!(intervals(&times, write(tick), resolution).contains("would pass for noise"));
    }
    assert_eq!(intervals(&times, write(1.0 / 32_768.0), "3.0517578125e-5"), in_ticks);
    let late = |ticks| write(1e-3)(ticks + if ticks > times[200] { 0.5 } else { 0.0 } + 0.1234);
    assert!(intervals(&times, late, "0").starts_with("line 202: the interval is no whole number"));
}

#[test]
fn rounding_errors_are_found_in_whole_numbers_and_clock_times_too() {
    let nanos = |seconds: f64| ((1.7e9 + seconds - 1.7e9) * 1e9) as i64;
    let (millis, micros) = (ticks(3).0, ticks(900_000).0);
    let logs = [
        intervals(&millis, |it| nanos(it * 1e-3).to_string(), "0"),
        intervals(&millis, |it| (nanos(it * 1e-3) / 1000).to_string(), "0"),
        intervals(&millis, |it| format!("10:00:00.{:09}", nanos(it * 1e-3)), "0"),
        intervals(&micros, |it| nanos(it * 1e-6).to_string(), "0"),
    ];
    assert!(logs.iter().all(|log| log.contains("would pass for noise")), "{logs:?}");
    assert!(intervals(&millis, |it| nanos(it * 1e-3).to_string(), "1e6").starts_with(['1', '2']));

    // Jitter around a round period, and a clock that counts sixteenths.
    let jitter = ticks(8).1.iter().map(|it| (996 + it).to_string()).collect::<Vec<_>>();
    assert_eq!(read(jitter.join("\n"), ""), jitter.join(" "));
    assert!(!intervals(&micros, |it| (60_000.0 + it / 16.0).to_string(), "0").contains("noise"));
}

#[test]
fn readings_are_whole_numbers_with_a_sign() {
    let read = |text: &str| drain(TextIntervals::new(text.as_bytes()).into_readings());
    assert_eq!(
        read("dBm\r\n-71\r\n\r\n+3\r\n-0\r\n-2.0\r\n-2147483648"),
        (vec![-71, 3, 0, -2, i32::MIN], None)
    );
    for bad in ["-0.5", "2147483648", "--1", "-+1x"] {
        assert!(read(&format!("1\n2\n{bad}\n")).1.unwrap().starts_with("line 3"), "{bad}");
    }
}

#[test]
fn every_usual_hex_dump_gives_its_bytes() {
    let bytes: Vec<u8> = ChaCha8Rng::seed_from_u64(1).random_iter().take(3001).collect();
    let rows = |len: usize, row: &dyn Fn(usize, &[u8]) -> String| {
        bytes.chunks(len).enumerate().map(|(index, it)| row(index * len, it)).collect::<String>()
    };
    let hex = |bytes: &[u8], before: &str| {
        bytes.iter().fold(String::new(), |mut text, byte| {
            write!(text, "{before}{byte:02x}").map(|()| text).unwrap()
        })
    };
    let groups = |row: &[u8]| row.chunks(2).map(|two| hex(two, "")).collect::<Vec<_>>().join(" ");
    let decode = |text: &str| {
        let mut bytes = Vec::new();
        let read =
            HexDump::new(Trickle { bytes: text.as_bytes(), step: 7 }).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|error| error.to_string())
    };
    for text in [
        hex(&bytes, ""),
        hex(&bytes, ", 0x"),
        hex(&bytes, ":")[1..].into(),
        "\u{feff}Run 7\r\r# raw\r".to_owned()
            + &rows(32, &|_, row| hex(row, "").to_uppercase() + "\r"),
        rows(16, &|at, row| format!("{at:08x}: {:39}  ab cd|ef..\r\n", groups(row))),
        rows(16, &|at, row| format!("{at:08x} {:48}  |12 34|\n", hex(row, " "))) + "00000bb9\n",
        rows(16, &|at, row| format!("{:#x}:{}\n", at + (1 << 29), hex(row, "\t0x"))),
        rows(16, &|at, row| format!("{:06x}{}\n", at + 4096, hex(row, " "))),
        rows(16, &|at, row| format!("{at:07o}{}\n", hex(row, " "))),
    ] {
        assert_eq!(decode(&text), Ok(bytes.clone()), "{}", &text[..60]);
    }
    assert_eq!(decode("7777760 68\n10000000\n0000000 3c\n"), Ok(vec![0x68, 0x3C]));
    assert_eq!(decode(&"0000: 68\n0001: 3c\n".repeat(2)), Ok(vec![0x68, 0x3C, 0x68, 0x3C]));
    for (text, cause) in [
        ("ab cd\nab c\n", "line 2 is not bytes"),
        ("0000000 3c68 1ca5\n", "line 1 is not bytes"),
        ("0000000 3c 68\n*\n0000040 3c\n", "line 2 is not bytes"),
        ("683c a5\n0x1c\n", "line 2 does not go on"),
        ("683c a5\n9e01 77\n8012 3b\n", "line 3 does not go on"),
        ("00000000: 683c\n9e01778012\n", "line 2 does not go on"),
        ("nothing\n", "no number"),
    ] {
        assert!(decode(text).unwrap_err().contains(cause), "{text}");
    }
    for (row, cause) in
        [("N,FF", "nearly always rise"), ("10:01:10 FF", "not bytes"), ("FF,N,FF", "not bytes")]
    {
        let log = (0..99)
            .map(|count| row.replace('N', &format!("{count:04}")) + "\n")
            .collect::<String>();
        assert!(decode(&format!("ab\n{log}")).unwrap_err().contains(cause), "{row}");
    }
    assert!(HexDump::new(std::io::repeat(b'\n')).read(&mut [0]).is_err());
}
