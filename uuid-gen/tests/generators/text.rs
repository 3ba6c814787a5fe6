//! ULID and TypeID. The fixed values are those of their specifications, recomputed here by long division.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid_gen::{AnyId, TextError, TypeId, Ulid, Uuid};

/// The digits and letters without I, L, O and U, by repeated division.
fn by_definition(mut number: u128) -> String {
    let alphabet: Vec<_> =
        ('0'..='9').chain('A'..='Z').filter(|it| !"ILOU".contains(*it)).collect();
    let mut digits = ['0'; 26];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (alphabet[(number % 32) as usize], number / 32);
    }
    digits.iter().collect()
}

#[test]
fn the_examples_of_the_specifications_hold() {
    for (number, text) in [
        (0, "00000000000000000000000000"),
        (32, "00000000000000000000000010"),
        (u128::MAX, "7zzzzzzzzzzzzzzzzzzzzzzzzz"),
        (0x0110_c853_1d09_52d8_d73e_1194_e95b_5f19, "0123456789abcdefghjkmnpqrs"),
        (0x0189_0a5d_ac96_774b_bcce_b302_099a_8057, "01h455vb4pex5vsknk084sn02q"),
    ] {
        assert_eq!(by_definition(number).to_lowercase(), text);
        assert_eq!(TypeId::parse(text), TypeId::new("", Uuid::from_u128(number)));
    }
    let ulid = |text: &str| text.parse::<Ulid>().unwrap();
    assert_eq!(ulid("7ZZZZZZZZZZZZZZZZZZZZZZZZZ").time().as_millis(), (1 << 48) - 1);
    assert_eq!(
        ulid("01BX5ZZKBKACTAV9WEVGEMMVRZ").0.as_u128() + 1,
        ulid("01BX5ZZKBKACTAV9WEVGEMMVS0").0.as_u128()
    );
}

#[test]
fn each_rule_of_a_typeid_is_enforced_and_named() {
    use TextError::{Digits, Overflow, Prefix, UpperCase};
    let zeros = "0".repeat(25);
    for prefix in ["", "_a", "a_", "a1", "a.b", "é", " a", &"a".repeat(64)] {
        assert_eq!(TypeId::parse(&format!("{prefix}_0{zeros}")), Err(Prefix), "{prefix}");
    }
    assert!(TypeId::new(&format!("a{}a", "_".repeat(61)), Uuid::nil()).is_ok());
    let firsts = ["", "00", "i", "l", "o", "u", "-", " ", "é"].map(|first| (first, Digits));
    for (first, error) in
        firsts.into_iter().chain([("8", Overflow), ("z", Overflow), ("A", UpperCase)])
    {
        assert_eq!(TypeId::parse(&format!("a_{first}{zeros}")), Err(error), "{first}");
    }
    assert_eq!(["", "a_", "_"].map(TypeId::parse), [Err(Digits), Err(Digits), Err(Prefix)]);
    assert_eq!(TypeId::parse(&format!("A_0{zeros}")), Err(UpperCase));
    assert_eq!(format!("8{zeros}").parse::<Ulid>(), Err(Overflow));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(26), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_form_follows_the_definition_and_reads_back(number: u128, prefix in "[a-z]([a-z_]{0,61}[a-z])?") {
        let (id, digits) = (Uuid::from_u128(number), by_definition(number));
        let typed = TypeId::new(&prefix, id).unwrap();
        prop_assert_eq!(Ulid(id).to_string(), digits.clone());
        prop_assert_eq!(typed.to_string(), format!("{prefix}_{}", digits.to_lowercase()));
        for (text, expected) in [
            (format!(" {digits}\r\n"), AnyId::Ulid(Ulid(id))),
            (digits.to_lowercase(), AnyId::Ulid(Ulid(id))),
            (typed.to_string(), AnyId::TypeId(typed)),
            (id.urn().to_string(), AnyId::Uuid(id)),
        ] {
            prop_assert_eq!(AnyId::parse(&text), Ok(expected));
            prop_assert_eq!(expected.id(), id);
        }
    }
}
