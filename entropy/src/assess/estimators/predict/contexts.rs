//! Counts of which symbol followed which context, within a budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::vec;
use std::vec::Vec;

use foldhash::fast::RandomState;

/// The longest context.
pub(super) const MAX_ORDER: usize = 16;

/// The contexts of one length.
pub(super) trait Contexts {
    /// The last [`MAX_ORDER`] symbols.
    type History: Copy + Default;

    fn new(order: usize) -> Self;

    fn extend(history: Self::History, symbol: u8) -> Self::History;

    /// Gives the favourite of the context that ends `history`, and then counts `next` after it.
    fn visit(&mut self, history: Self::History, next: u8, room: &mut Room) -> Favourite;
}

/// The most common symbol after a context, and of several the largest. Its count is 0 for an
/// unknown context.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Favourite {
    pub(super) count: u32,
    pub(super) symbol: u8,
}

/// How many more contexts, and pairs of a context and a symbol, may be added.
pub(super) struct Room {
    pub(super) contexts: usize,
    pub(super) pairs: usize,
}

impl Room {
    fn admit_pair(&mut self, has_new_context: bool) -> bool {
        let fits = self.pairs > 0 && self.contexts >= has_new_context.into();
        self.pairs -= usize::from(fits);
        self.contexts -= usize::from(fits && has_new_context);
        fits
    }
}

/// For bits: a place for every context.
pub(super) struct Dense(Vec<[u32; 2]>);

impl Contexts for Dense {
    type History = usize;

    fn new(order: usize) -> Self {
        Self(vec![[0; 2]; 1 << order])
    }

    fn extend(history: usize, bit: u8) -> usize {
        history << 1 | usize::from(bit)
    }

    #[inline]
    fn visit(&mut self, history: usize, next: u8, room: &mut Room) -> Favourite {
        let context = history & (self.0.len() - 1);
        let counts = &mut self.0[context];
        let [zeros, ones] = *counts;
        let favourite = Favourite { count: zeros.max(ones), symbol: u8::from(ones >= zeros) };
        let count = &mut counts[usize::from(next & 1)];
        if *count > 0 || room.admit_pair(favourite.count == 0) {
            *count += 1;
        }
        favourite
    }
}

/// For bytes: only the contexts that were added.
pub(super) struct Sparse {
    mask: u128,
    /// Each context's number and favourite.
    contexts: HashMap<u128, (u32, Favourite), RandomState>,
    /// By a context's number and a symbol, as one integer.
    counts: HashMap<u32, u32, RandomState>,
}

impl Contexts for Sparse {
    type History = u128;

    fn new(order: usize) -> Self {
        let mask = u128::MAX >> (8 * (MAX_ORDER - order));
        Self { mask, contexts: HashMap::default(), counts: HashMap::default() }
    }

    fn extend(history: u128, symbol: u8) -> u128 {
        history << 8 | u128::from(symbol)
    }

    #[inline]
    fn visit(&mut self, history: u128, next: u8, room: &mut Room) -> Favourite {
        let pair = |number: u32| number << 8 | u32::from(next);
        let Some((number, favourite)) = self.contexts.get_mut(&(history & self.mask)) else {
            if room.admit_pair(true) {
                let number = self.contexts.len() as u32;
                let favourite = Favourite { count: 1, symbol: next };
                self.contexts.insert(history & self.mask, (number, favourite));
                self.counts.insert(pair(number), 1);
            }
            return Favourite::default();
        };
        let count = match self.counts.entry(pair(*number)) {
            Entry::Occupied(count) => count.into_mut(),
            Entry::Vacant(count) if room.admit_pair(false) => count.insert(0),
            Entry::Vacant(_) => return *favourite,
        };
        *count += 1;
        std::mem::replace(favourite, Favourite { count: *count, symbol: next }.max(*favourite))
    }
}
