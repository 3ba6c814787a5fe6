//! 6.3.9: guess by a Markov model of each order from 1 to 16.

use std::vec::Vec;

use super::contexts::{Contexts, Dense, MAX_ORDER, Room, Sparse};
use super::scoreboard::follow_the_leader;
use super::{Round, record, rounds};
use crate::assess::sequence::Sequence;

const PAIRS_AN_ORDER: usize = 100_000;
const WARM_UP: usize = 2;

pub(crate) fn multi_mmc(sequence: &Sequence) -> Option<f64> {
    let (symbols, orders) = (&sequence.symbols, 1..=MAX_ORDER);
    if sequence.is_binary() {
        let models = orders.map(|order| model::<Dense>(symbols, order));
        record::estimate(sequence, WARM_UP, follow_the_leader(models))
    } else {
        // These tables are large, so each is run to the end and dropped before the next is made.
        let played = |order| model::<Sparse>(symbols, order).collect::<Vec<_>>().into_iter();
        record::estimate(sequence, WARM_UP, follow_the_leader(orders.map(played)))
    }
}

/// It passes where it does not know the context.
fn model<C: Contexts>(symbols: &[u8], order: usize) -> impl Iterator<Item = Round> {
    let (mut contexts, mut history) = (C::new(order), C::History::default());
    let mut room = Room { contexts: usize::MAX, pairs: PAIRS_AN_ORDER };
    rounds(symbols, move |position, symbol| {
        let before = history;
        history = C::extend(history, symbol);
        let favourite = (position >= order).then(|| contexts.visit(before, symbol, &mut room))?;
        (favourite.count > 0).then_some(favourite.symbol == symbol)
    })
}
