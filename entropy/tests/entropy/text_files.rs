//! Interval logs as people save and type them.

use std::io::{self, Read};

use entropy::read::{Decimal, ParseDecimalError, TextIntervals};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::readers::{Trickle, drain};

/// The intervals with spaces between them, or the error.
pub(crate) fn outcome(source: TextIntervals<impl Read>) -> String {
    let (intervals, error) = drain(source);
    error.unwrap_or_else(|| intervals.iter().map(Decimal::to_string).collect::<Vec<_>>().join(" "))
}

/// An empty `column` chooses none.
pub(crate) fn read(bytes: impl AsRef<[u8]>, column: &str) -> String {
    let [whole, trickled] = [usize::MAX, 1].map(|step| {
        let source = TextIntervals::new(Trickle { bytes: bytes.as_ref(), step });
        outcome(if column.is_empty() { source } else { source.with_column(column) })
    });
    assert_eq!(whole, trickled);
    whole
}

#[test]
fn every_form_gives_the_same_intervals() {
    for (text, column) in [
        ("0.5\n12\n3.25\n", ""),
        ("\u{feff}0.5\r\n12\r\n3.25", ""),
        ("0.5\r12\r3.25\r", ""),
        ("\n  .5 \n\n+12.\n \t\n325E-2\n\n", ""),
        ("Run 7\n2\" tube, cellar\n\ninterval (s)\n0.5\n12\n3.25\n", ""),
        ("2024-03-01 cellar\n0.5\n12\n3.25\n", ""),
        ("# it's \"live\n0.5\n# pause\n12\n3.25\n", ""),
        ("gap\n-\n0.5\n12\n3.25\n", ""),
        ("t,,\n0.5,,\n,,\n12,,\n3.25,,\n", ""),
        ("\"t\"\n\"0,5\"\n\"12\"\n\"3,25\"\n", ""),
        ("1,0.5\n2,12\n3,3.25\n", "2"),
        ("n, Gap \n1, 0.5\n2, 12\n3, 3.25\n", "gap"),
        ("sep=;\nn;gap\n1;0,5\n2;12\n3;3,250\n", "gap"),
        ("n\tgap s\n\t0.5\n2\t12\n3\t3.25\n", "gap s"),
        ("# n gap\n  1   0.5\n  2    12\n  3  3.25\n", "gap"),
        ("The gap log\nVoltage,400\nn,gap\n,s\n1,0.5\n2,12\n3,3.25\n", "gap"),
        ("Tube 2\nVoltage,400\nn,gap\n1,0.5\n2,12\n3,3.25\n", "2"),
        ("note,gap\n\"a, \"\"b\"\"\nc\",0.5\n,12\nd,3.25\n", "gap"),
        ("note,gap\na\tb; c,0.5\n,12\nd,3.25\n", "gap"),
        ("gap,note\n0.5\n12,late\n3.25\n", "1"),
        ("2024-03-01 10:00,0.5\n2024-03-01 10:01,12\n2024-03-01 10:02,3.25\n", "2"),
    ] {
        assert_eq!(read(text, column), "0.5 12 3.25", "{text:?}");
    }
}

#[test]
fn other_encodings() {
    let utf16: Vec<u8> = "\u{feff}µs\r\n5\r\n6".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, "µS"), "5 6");
    assert_eq!(read(b"Z\xe4hlrohr\n5\n6\n", ""), "5 6");
}

#[test]
fn what_is_wrong_or_ambiguous_names_its_cause() {
    for (text, column, cause) in [
        ("1,523\n2,611\n", "", "line 1 has several columns"),
        ("n,note\n5,ok\n6,ok\n", "", "line 2 has several columns"),
        ("gap\n0,5\n0,7\n", "gap", "line 2 has more cells"),
        ("gap\n0,5\n0,7\n", "1", "line 2 has more cells"),
        ("n,gap\n1,987\n2,1,234\n", "gap", "line 3 has more cells"),
        ("987\n1,234\n", "", "line 2: the comma in \"1,234\" may be"),
        ("a;1.234\nb;0,5\n", "2", "line 2: \"0,5\" does not use this file's decimal mark"),
        ("5\r\n\r\nfive\r\n6\r\n", "", "line 3: cannot read \"five\""),
        ("5\n6\nTotal 11\n", "", "line 3: cannot read \"Total 11\""),
        ("5\n#DIV/0!\n6\n", "", "line 2: cannot read \"#DIV/0!\""),
        ("-5\n6\n", "", "line 1: cannot read \"-5\": it is negative"),
        ("t\n03/01/2024 10:00:01\n03/01/2024 10:00:02\n", "", "10:00:01\" as a time"),
        ("n,gap\n1,5\n2,\n", "gap", "line 3 has no value in column 2"),
        ("n,gap\n1,5\n", "3", "line 2 has no value in column 3"),
        ("n,gap\n1,5\n", "0", "column 0 (counted from 1)"),
        ("n,gap\n1,5\n", "time", "one column \"time\"; the file starts \"n,gap\""),
        ("gap,gap\n1,5\n", "gap", "exactly one column"),
        ("event time gap\n1 5\n2 6\n", "time", "exactly one column"),
        ("5\n\"6\n7\n", "", "line 2 opens a quote"),
        ("Run 7\n1 2\n3 4\n", "2", "line 1 may be a title or values"),
        ("Log\nVoltage,400\n1,2\n3,4\n", "2", "line 2 may be a title or values"),
        ("gap\n", "", "no number up to line 1"),
    ] {
        let error = read(text, column);
        assert!(error.contains(cause), "{text:?} gave {error:?}");
    }
}

#[test]
fn a_bad_first_value_is_not_taken_for_a_header() {
    for bad in ["NaN", "-inf", "n/a", "#N/A", "12x", "12 ms", "about 1.5", "１２"] {
        let cause = format!("line 2: cannot read {bad:?}");
        assert!(read(format!("gap\n{bad}\n5\n6\n"), "").starts_with(&cause), "{bad}");
    }
    assert!(read("n,gap\n1,lost\n2,5\n3,6\n", "gap").starts_with("line 2: cannot read \"lost\""));
    assert!(read("n,gap\n1,\n2,5\n3,6\n", "2").starts_with("line 2 has no value"));
}

#[test]
fn decimal_commas_on_request() {
    let source = TextIntervals::new(&b"1,250\n2\n0,5\n"[..]).with_decimal_comma(true);
    assert_eq!(outcome(source), "1.25 2 0.5");
}

#[test]
fn timestamps_are_subtracted_exactly() {
    let read = |text: &str| outcome(TextIntervals::new(text.as_bytes()).with_timestamps(true));
    assert_eq!(read("0.1\n0.2\n0.30\n"), "0.1 0.1");
    assert_eq!(read("1700000000.999999999\n1700000001\n1700000001\n"), "0.000000001 0");
    assert_eq!(read("t\n1\n2.5\n2.25\n"), "line 4: the timestamp goes backwards: 2.25 follows 2.5");
}

#[test]
fn endless_input_without_values_is_refused() {
    let endless = |byte| outcome(TextIntervals::new(io::repeat(byte).take(1 << 24)));
    assert!(endless(b'7').contains("does not end within 65536 bytes"));
    assert_eq!(endless(b'\n'), "there is no number up to line 1000");
    assert_eq!(read("title\n".repeat(999) + "5\n6\n", ""), "5 6");
}

#[test]
fn decimals_at_their_limits() {
    let parse = |text: &str| text.parse::<Decimal>().map(|number| number.to_string());
    let widest = format!("{0}.{0}", "9".repeat(38));
    assert_eq!(parse(&widest), Ok(widest));
    assert_eq!(parse("1.234567890123456789e-05").unwrap(), "0.00001234567890123456789");
    assert_eq!(parse("-0.0e2147483647").unwrap(), "0");
    for text in ["1e38", "1e-39", "1e-2147483648"] {
        assert_eq!(parse(text), Err(ParseDecimalError::TooManyDigits), "{text}");
    }
    for text in ["", ".", "e5", "1e", "1.2.3", "--1", "0x10", "1_000"] {
        assert_eq!(parse(text), Err(ParseDecimalError::Malformed), "{text}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn decimals_are_serialised_as_text_and_validated() {
    let number: Decimal = serde_json::from_str("\"0.10\"").unwrap();
    assert_eq!(serde_json::to_string(&number).unwrap(), "\"0.1\"");
    assert!(serde_json::from_str::<Decimal>("\"-1\"").is_err());
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1996),
        failure_persistence: None,
        cases: 2000,
        ..Config::default()
    })]

    #[test]
    fn decimals_agree_with_integers(a: u64, b: u64, exponent in -38..=18) {
        let scaled = |n: u64| format!("{n}e{exponent}").parse::<Decimal>().unwrap();
        prop_assert_eq!(scaled(a).cmp(&scaled(b)), a.cmp(&b));
        prop_assert_eq!(scaled(a).checked_sub(scaled(b)), a.checked_sub(b).map(scaled));
    }

    /// `read` asserts the second half.
    #[test]
    fn any_text_is_read_without_panic_and_alike_however_it_is_cut(
        text in "[0-9t,;.e\"# \t\r\né-]{0,40}",
        column in "[t12]?",
    ) {
        read(text, &column);
    }
}
