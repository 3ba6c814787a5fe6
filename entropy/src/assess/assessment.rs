//! Running all the estimators, on all cores.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::vec::Vec;

use rayon::iter::{ParallelBridge, ParallelIterator};
use sha2::{Digest, Sha256};

use super::advice::Model;
use super::sequence::Sequence;
use super::{Advice, Estimates, Iid, Recording, Statistics, Track, Warning, estimators};

/// The results of assessing a recording. `Display` prints a summary.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Assessment {
    /// The estimates of min-entropy.
    pub estimates: Estimates,
    /// The bias and the autocorrelation.
    pub statistics: Statistics,
    /// Which extractor suits the source.
    pub advice: Advice,
    /// Reasons to doubt these results. They are not part of the summary.
    pub warnings: Vec<Warning>,
    /// The IID track's result, if you put it here. The summary and the report then show it. It is not
    /// serialised with the rest.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub iid: Option<Iid>,
}

impl Assessment {
    /// The number of samples that the standard asks for. With fewer, the estimates are less
    /// reliable, and usually lower.
    pub const ENOUGH_SAMPLES: usize = 1_000_000;

    /// Assesses `recording`, on rayon's current pool.
    pub fn of(recording: &Recording) -> Self {
        Self::with_progress(recording, |_, _| {})
    }

    /// Like [`of`](Self::of), and calls `progress(done, total)` at the start and after each step.
    pub fn with_progress(recording: &Recording, progress: impl FnMut(usize, usize) + Send) -> Self {
        let statistics = Statistics::of(recording);
        let (estimates, model) = rayon::join(
            || estimate(recording, &statistics.histogram, progress),
            || Model::fit(recording),
        );
        let samples = estimates.samples;
        let few = (samples < Self::ENOUGH_SAMPLES).then_some(Warning::FewSamples { samples });
        let warnings = few.into_iter().chain(recording.warning()).collect();
        Self {
            advice: model.advise(estimates.assessed),
            estimates,
            statistics,
            warnings,
            iid: None,
        }
    }

    /// The most entropy to [claim](crate::health::Claim) for a sample: the estimate, rounded down
    /// to three places.
    pub fn safe_claim(&self) -> f64 {
        (self.estimates.assessed * 1000.0).floor() / 1000.0
    }
}

fn estimate(
    recording: &Recording,
    histogram: &[u64],
    mut progress: impl FnMut(usize, usize) + Send,
) -> Estimates {
    let (samples, bits) = (recording.samples(), recording.bits());
    let literal = Sequence::literal(samples, histogram);
    let bitstring = (literal.alphabet > 2).then(|| Sequence::bitstring(samples, bits));

    // The bitstring is the longer, so its passes go first and the threads finish together.
    let mut passes = Vec::new();
    for (track, sequence) in
        [(Track::Bitstring, bitstring.as_ref()), (Track::Literal, Some(&literal))]
    {
        let Some(sequence) = sequence else { continue };
        passes.extend(estimators::passes(sequence).iter().map(|pass| (track, sequence, pass)));
    }
    let (mut done, total) = (0, passes.len());
    progress(done, total);
    let step = Mutex::new(|| {
        done += 1;
        progress(done, total);
    });
    let results: Vec<_> = (passes.into_iter().par_bridge())
        .map(|(track, sequence, pass)| (track, pass(sequence)))
        .inspect(|_| step.lock().into_iter().for_each(|mut step| step()))
        .collect();

    let of_track = |wanted: Track| -> BTreeMap<_, _> {
        let results = results.iter().filter(|result| result.0 == wanted);
        results
            .flat_map(|result| &result.1)
            .filter_map(|&(name, value)| Some((name, value?)))
            .collect()
    };
    let distinct_symbols = literal.alphabet;
    let (literal, bitstring) = (of_track(Track::Literal), of_track(Track::Bitstring));
    let h_original = literal.values().copied().fold(bits.into(), f64::min);
    let h_bitstring = bitstring.values().copied().reduce(f64::min);
    Estimates {
        sha256: base16ct::lower::encode_string(&Sha256::digest(samples)),
        samples: samples.len(),
        distinct_symbols,
        bits_per_symbol: bits,
        literal,
        bitstring,
        h_original,
        h_bitstring,
        assessed: h_bitstring.map_or(h_original, |h| h_original.min(h * f64::from(bits))),
    }
}
