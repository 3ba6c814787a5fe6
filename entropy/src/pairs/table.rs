//! The portable kernel: look up what each byte gives.

use super::Split;

#[expect(clippy::inline_always, reason = "only then are the parts that a job ignores left out")]
#[inline(always)]
pub(super) fn split(word: [u8; 8]) -> Split {
    let mut split = Split::default();
    for byte in word.map(usize::from) {
        let count = TABLE.unequal_count[byte];
        split.unequal = split.unequal << count | u64::from(TABLE.unequal[byte]);
        split.unequal_count += count;
        split.equal = split.equal << (4 - count) | u64::from(TABLE.equal[byte]);
        split.differences = split.differences << 4 | TABLE.differences[byte];
    }
    split
}

/// The split of each byte. Entries are wider than they need be, so that arithmetic can take them
/// straight from memory.
struct Table {
    unequal: [u32; 256],
    unequal_count: [u32; 256],
    equal: [u32; 256],
    differences: [u32; 256],
}

static TABLE: Table = {
    let zeros = [0; 256];
    let mut table =
        Table { unequal: zeros, unequal_count: zeros, equal: zeros, differences: zeros };
    let mut byte = 1;
    while byte < 256 {
        // A byte gives what its first three pairs give, then what its last pair gives.
        let (head, first) = (byte >> 2, byte as u32 >> 1 & 1);
        let differs = first ^ byte as u32 & 1;
        table.unequal[byte] = table.unequal[head] << differs | first & differs;
        table.unequal_count[byte] = table.unequal_count[head] + differs;
        table.equal[byte] = table.equal[head] << (1 - differs) | first & !differs;
        table.differences[byte] = table.differences[head] << 1 | differs;
        byte += 1;
    }
    table
};
