//! Following whichever of several predictors has had the most hits.

use std::vec;
use std::vec::Vec;

use super::{ROUND, Round};

/// The rounds of the predictor that guesses as the leader does. The first one leads at the start,
/// and after each symbol, each that hit takes the lead in turn if it has no fewer hits.
pub(super) fn follow_the_leader(
    predictors: impl Iterator<Item = impl Iterator<Item = Round>>,
) -> impl Iterator<Item = Round> {
    let mut predictors: Vec<_> = predictors.collect();
    let mut rounds = vec![Round::default(); predictors.len()];
    let mut board = Scoreboard { scores: vec![0; predictors.len()], leader: 0, rivals: Vec::new() };
    std::iter::from_fn(move || {
        for (round, predictor) in rounds.iter_mut().zip(&mut predictors) {
            *round = predictor.next()?;
        }
        Some(board.play(&rounds))
    })
}

struct Scoreboard {
    scores: Vec<u32>,
    leader: usize,
    /// Those that may lead at some point of this round, with their running scores.
    rivals: Vec<(usize, u32)>,
}

impl Scoreboard {
    fn play(&mut self, rounds: &[Round]) -> Round {
        let (top, leaders) = (self.scores[self.leader], rounds[self.leader]);
        self.rivals.clear();
        for (index, (score, round)) in self.scores.iter_mut().zip(rounds).enumerate() {
            let behind = top - *score;
            if behind <= ROUND as u32 && behind <= (round.hits & !leaders.hits).count_ones() {
                self.rivals.push((index, *score));
            }
            *score += round.hits.count_ones();
        }
        if self.rivals.len() == 1 { leaders } else { self.race(rounds, top) }
    }

    /// The rule, a symbol at a time.
    fn race(&mut self, rounds: &[Round], mut top: u32) -> Round {
        let mut followed = Round::default();
        for place in 0..ROUND {
            followed.hits |= rounds[self.leader].hits & 1 << place;
            followed.passes |= rounds[self.leader].passes & 1 << place;
            for (index, score) in &mut self.rivals {
                let hit = rounds[*index].hits >> place & 1;
                *score += hit as u32;
                if *score >= top && hit == 1 {
                    (self.leader, top) = (*index, *score);
                }
            }
        }
        followed
    }
}
