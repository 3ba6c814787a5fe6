//! The estimates from how well a predictor guesses each symbol from those before it.
//!
//! Guesses are judged in rounds of 64, one to a bit of a word.

mod contexts;
mod lag;
mod lz78y;
mod multi_mcw;
mod multi_mmc;
mod record;
mod scoreboard;

pub(super) use self::lag::lag;
pub(super) use self::lz78y::lz78y;
pub(super) use self::multi_mcw::multi_mcw;
pub(super) use self::multi_mmc::multi_mmc;

const ROUND: usize = 64;

/// How a predictor did on 64 symbols, the first one lowest. What is in neither word is a miss.
#[derive(Clone, Copy, Default)]
struct Round {
    hits: u64,
    /// No guess was made, and a run of hits goes on past it.
    passes: u64,
}

/// Plays `judge` through `symbols`. Given a position and its symbol, it says whether its guess
/// was right, or passes with `None`.
fn rounds(
    symbols: &[u8],
    mut judge: impl FnMut(usize, u8) -> Option<bool>,
) -> impl Iterator<Item = Round> {
    symbols.chunks(ROUND).enumerate().map(move |(index, symbols)| {
        let mut round = Round::default();
        for (place, &symbol) in symbols.iter().enumerate() {
            let outcome = judge(index * ROUND + place, symbol);
            round.hits |= u64::from(outcome == Some(true)) << place;
            round.passes |= u64::from(outcome.is_none()) << place;
        }
        round
    })
}
