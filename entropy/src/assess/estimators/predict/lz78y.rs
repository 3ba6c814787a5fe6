//! 6.3.10: guess by a dictionary of contexts of up to 16 symbols.

use super::contexts::{Contexts, Dense, Favourite, MAX_ORDER, Room, Sparse};
use super::{Round, record, rounds};
use crate::assess::sequence::Sequence;

const DICTIONARY: usize = 65_536;
const WARM_UP: usize = MAX_ORDER + 1;

pub(crate) fn lz78y(sequence: &Sequence) -> Option<f64> {
    if sequence.is_binary() {
        record::estimate(sequence, WARM_UP, predictor::<Dense>(&sequence.symbols))
    } else {
        record::estimate(sequence, WARM_UP, predictor::<Sparse>(&sequence.symbols))
    }
}

/// It guesses the favourite with the highest count, and of several that of the longest context.
/// Knowing no context is a miss.
fn predictor<C: Contexts>(symbols: &[u8]) -> impl Iterator<Item = Round> {
    let mut longest_first: [C; MAX_ORDER] = std::array::from_fn(|index| C::new(MAX_ORDER - index));
    let mut room = Room { contexts: DICTIONARY, pairs: usize::MAX };
    let mut history = C::History::default();
    rounds(symbols, move |position, symbol| {
        let mut guess = Favourite::default();
        if position >= MAX_ORDER {
            for contexts in &mut longest_first {
                let favourite = contexts.visit(history, symbol, &mut room);
                guess = std::hint::select_unpredictable(
                    favourite.count > guess.count,
                    favourite,
                    guess,
                );
            }
        }
        history = C::extend(history, symbol);
        Some(guess.count > 0 && guess.symbol == symbol)
    })
}
