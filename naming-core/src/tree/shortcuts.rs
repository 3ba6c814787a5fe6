//! A cache of the steps into contexts whose labels are short and plain.
//!
//! Every look-up passes contexts, which are few but lie scattered among the objects. Here they lie
//! together, with their labels, so the upper steps of a look-up stay within the processor's cache.
//! A step that finds no room is left out.

use alloc::vec;
use alloc::vec::Vec;

use super::Id;
use super::table::positions_of;

/// Odd numbers with well-mixed bits. Labels that collide here only miss the cache.
const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xd6e8_feb8_6659_fd93];

const WORD_BYTES: usize = size_of::<u128>();

/// For each place in a word, the bytes up to and with it.
static MASKS: [u128; WORD_BYTES] = {
    let (mut masks, mut place) = ([0; WORD_BYTES], 0);
    while place < WORD_BYTES {
        masks[place] = u128::MAX >> (8 * (WORD_BYTES - 1 - place));
        place += 1;
    }
    masks
};

#[derive(Clone)]
pub(super) struct Shortcuts {
    buckets: Vec<Bucket>,
    /// The steps that were offered, with those left out.
    len: usize,
}

#[derive(Clone, Default)]
#[repr(align(64))]
struct Bucket([Step; 2]);

/// A vacant one is all zeros, which no label is.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The label and the slash after it, little-endian.
    text: u128,
    parent: Id,
    child: Id,
}

impl Shortcuts {
    /// An empty cache for `len` steps and as many again.
    pub(super) fn for_len(len: usize) -> Self {
        Self { buckets: vec![Bucket::default(); 2 * len + 1], len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.len > self.buckets.len()
    }

    /// Takes as many steps along `path` as are cached. Returns where they lead, and the rest.
    #[inline]
    pub(super) fn follow<'p>(&self, path: &'p [u8]) -> (Id, &'p [u8]) {
        let (mut parent, mut rest) = (Id::ROOT, path);
        loop {
            let next = match (rest.first_chunk(), path.last_chunk()) {
                (Some(&bytes), _) => u128::from_le_bytes(bytes),
                (_, Some(&bytes)) => {
                    u128::from_le_bytes(bytes).unbounded_shr(8 * (WORD_BYTES - rest.len()) as u32)
                }
                _ => word(rest),
            };
            let slash = positions_of(b'/', &next.to_le_bytes()).trailing_zeros() as usize;
            let Some(mask) = MASKS.get(slash) else { return (parent, rest) };
            let text = next & mask;
            let steps = &self.buckets[self.index(parent, text)].0;
            let Some(step) = steps.iter().find(|step| step.text == text && step.parent == parent)
            else {
                return (parent, rest);
            };
            (parent, rest) = (step.child, &rest[slash + 1..]);
        }
    }

    pub(super) fn insert(&mut self, parent: Id, key: &str, child: Id) {
        let Some(text) = text_of(key) else { return };
        self.len += 1;
        if let Some(vacant) = self.step_mut(parent, text, Id::ROOT) {
            *vacant = Step { text, parent, child };
        }
    }

    /// The step must have been offered.
    pub(super) fn remove(&mut self, parent: Id, key: &str, child: Id) {
        let Some(text) = text_of(key) else { return };
        self.len -= 1;
        if let Some(step) = self.step_mut(parent, text, child) {
            *step = Step::default();
        }
    }

    fn step_mut(&mut self, parent: Id, text: u128, child: Id) -> Option<&mut Step> {
        let index = self.index(parent, text);
        self.buckets[index].0.iter_mut().find(|step| step.child == child)
    }

    #[inline]
    fn index(&self, parent: Id, text: u128) -> usize {
        let label =
            (text as u64 ^ ((text >> 64) as u64).rotate_left(29)).wrapping_mul(MULTIPLIERS[0]);
        let hash = (label.rotate_left(32) ^ u64::from(parent.0)).wrapping_mul(MULTIPLIERS[1]);
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }
}

/// How a step into a context with this key is written, if it needs no escape and fits a word.
fn text_of(key: &str) -> Option<u128> {
    let fits = key.len() < WORD_BYTES && crate::name::is_plain(key.as_bytes());
    fits.then(|| word(key.as_bytes()) | u128::from(b'/') << (8 * key.len()))
}

/// Fewer than 16 bytes, padded with zeros.
#[inline]
fn word(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}
