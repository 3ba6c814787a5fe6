//! The text of a state file. `docs/ids.md` in the repository describes the format.

use std::format;
use std::string::String;
use std::vec::Vec;

pub(super) const MAGIC: &str = "rota-uuid-state";
pub(super) const FORMAT: u32 = 1;

/// The first line counts in milliseconds, and a mark in nanoseconds.
const UNIT: u64 = 1_000_000;

pub(super) enum Fault {
    Damaged(&'static str),
    NewerFormat(u32),
}

/// The first line has the mark, rounded up. A second says by how much, if at all.
pub(super) fn encode(mark: u64) -> String {
    lines(mark.div_ceil(UNIT), (UNIT - mark % UNIT) % UNIT)
}

/// A mark beyond 64 bits reads as the highest.
pub(super) fn decode(text: &str) -> Result<u64, Fault> {
    let fields: Vec<_> = text.split_ascii_whitespace().collect();
    let [MAGIC, format, ref rest @ ..] = fields[..] else {
        let is_empty = fields.is_empty();
        return Err(Fault::Damaged(if is_empty {
            "it is empty"
        } else {
            "it holds something else"
        }));
    };
    if let Ok(format) = format.parse()
        && format > FORMAT
    {
        return Err(Fault::NewerFormat(format));
    }
    let number = |index: usize| rest.get(index).and_then(|field| field.parse().ok()).unwrap_or(0);
    let (units, unused) = (number(0), number(3));
    if !lines(units, unused).lines().eq(text.trim_end().lines()) {
        return Err(Fault::Damaged("its checksum does not match"));
    }
    let mark = (u128::from(units) * u128::from(UNIT)).saturating_sub(unused.into());
    Ok(mark.try_into().unwrap_or(u64::MAX))
}

fn lines(units: u64, unused: u64) -> String {
    let with_checksum = |text: String| format!("{text} {:08x}\n", crc32fast::hash(text.as_bytes()));
    let first = with_checksum(format!("{MAGIC} {FORMAT} {units:020}"));
    if unused == 0 { first } else { with_checksum(format!("{first}unused {unused:06}")) }
}
