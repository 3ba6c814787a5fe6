//! The entries that two sets share.
//!
//! `roaring` merges sets that it keeps as sorted arrays, and mispredicts a branch at about every
//! second step. Typical attribute values give just such sets.

use alloc::vec;
use alloc::vec::Vec;

use super::IdSet;

/// Beyond one in this many ids, `roaring` keeps bits, and is the quicker.
const DENSE: u64 = 14;

/// A search in a set costs about as much as this many steps through it.
const SEARCH_COST: u64 = 16;

/// A word of marks is worth clearing for up to this many ids of the range that it covers.
const SPARSE: u64 = 512;

pub(super) fn intersection(small: &IdSet, large: &IdSet) -> IdSet {
    let range = small.max().max(large.max()).map_or(0, |last| u64::from(last) + 1);
    let mut shared = Vec::new();
    if large.len() * DENSE > range {
        return small & large;
    } else if small.len() * SEARCH_COST < large.len() || large.len() * SPARSE < range {
        shared.extend(small.iter().filter(|&id| large.contains(id)));
    } else {
        let mut marks = vec![0_u64; range.div_ceil(64) as usize];
        small.iter().for_each(|id| marks[id as usize / 64] |= 1 << (id % 64));
        let is_marked = |&id: &u32| marks[id as usize / 64] >> (id % 64) & 1 == 1;
        large.iter().filter(is_marked).for_each(|id| shared.push(id));
    }
    IdSet::from_sorted_iter(shared).expect("they come in order")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_gives_the_shared_ids() {
        let multiples = |step| (0..200_000).step_by(step).collect::<IdSet>();
        let steps = [2, 3, 20, 25, 63, 64, 700, 1000, 199_999];
        for (a, b) in steps.into_iter().flat_map(|a| steps.map(|b| (multiples(a), multiples(b)))) {
            assert_eq!(intersection(&a, &b), &a & &b);
        }
        assert!(intersection(&IdSet::new(), &IdSet::new()).is_empty());
    }
}
