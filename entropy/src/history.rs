//! Finding a source that is in a cycle, from a fingerprint of each block.

use crate::wiped::Wiped;

const RECENT: usize = 64;

#[derive(Default)]
pub(crate) struct History {
    /// A ring of the latest fingerprints. After it is Gosper's loop detector: at index k, the latest
    /// fingerprint whose number ends in k zero bits.
    known: Wiped<u64>,
    count: u64,
}

impl History {
    /// Records `fingerprint`. Returns false if it is a repeat of a remembered one.
    #[inline]
    #[expect(
        clippy::needless_bitwise_bool,
        reason = "without a branch, it takes vector instructions"
    )]
    pub(crate) fn admit(&mut self, fingerprint: u64) -> bool {
        // Vector instructions compare halves quickly, and those seldom match.
        let halves =
            self.known.iter().fold(false, |any, &it| any | (it as u32 == fingerprint as u32));
        if halves && self.known.contains(&fingerprint) {
            return false;
        }
        self.count += 1;
        let checkpoint = RECENT + self.count.trailing_zeros() as usize;
        if self.known.len() <= checkpoint {
            self.known.resize(checkpoint + 1, fingerprint);
        }
        self.known[self.count as usize % RECENT] = fingerprint;
        self.known[checkpoint] = fingerprint;
        true
    }
}
