//! The text summary of an assessment.

use std::collections::BTreeSet;
use std::string::String;
use std::vec::Vec;
use std::{fmt, format, vec};

use super::{Advice, Assessment, Estimator, Track};

pub(super) const CAVEAT: &str = "This is an estimate from one recording, and not a certification.";

impl fmt::Display for Assessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (topic, finding) in self.findings() {
            writeln!(f, "{:17}{finding}", format!("{topic}:"))?;
        }
        writeln!(f, "\n{:28}{:>14}{:>18}", "Estimator", "literal/sample", "bitstring/bit")?;
        for (name, [literal, bitstring]) in self.table() {
            writeln!(f, "{name:28}{literal:>14}{bitstring:>18}")?;
        }
        self.iid.iter().try_for_each(|iid| writeln!(f, "\n{iid}"))?;
        write!(f, "\n{CAVEAT}\n\n{}", self.advice_sentences().join("\n"))
    }
}

impl Assessment {
    pub(super) fn findings(&self) -> Vec<(&'static str, String)> {
        let (estimates, statistics) = (&self.estimates, &self.statistics);
        let (track, limiting) = estimates.limiting();
        let (bits, values) = (estimates.bits_per_symbol, estimates.distinct_symbols);
        let shares: Vec<_> =
            statistics.share_of_ones.iter().map(|share| format!("{:.2}%", share * 100.0)).collect();
        let order = if bits == 1 { "" } else { ", from the low bit up" };
        let mut findings = vec![
            (
                "Samples",
                format!(
                    "{} of {}, with {}",
                    estimates.samples,
                    count(bits as usize, "bit"),
                    count(values, "value")
                ),
            ),
            ("Min-entropy", format!("{:.6} bits a sample", estimates.assessed)),
            ("Limited by", format!("the {limiting} estimate, on the {track} track")),
            ("Bias", format!("{} ones{order}", shares.join(" "))),
            ("Autocorrelation", self.describe(&statistics.autocorrelation)),
        ];
        if bits > 1 {
            findings.push(("Of the low bit", self.describe(&statistics.low_bit_autocorrelation)));
        }
        findings.extend(self.iid.as_ref().map(|iid| match iid.assessed {
            Some(assessed) => ("IID track", format!("passed, with {assessed:.6} bits a sample")),
            None => ("IID track", "failed; the min-entropy above does not rest on it".into()),
        }));
        findings
    }

    /// Each estimator that ran, with its result on each track.
    pub(super) fn table(&self) -> impl Iterator<Item = (Estimator, [String; 2])> {
        let names: BTreeSet<_> = self.estimates.per_sample().map(|(_, name, _)| name).collect();
        names.into_iter().map(|name| {
            let cell = |track| match track {
                Track::Literal => self.estimates.literal.get(&name),
                Track::Bitstring => self.estimates.bitstring.get(&name),
            };
            let cells = [Track::Literal, Track::Bitstring].map(cell);
            (name, cells.map(|cell| cell.map_or("-".into(), |value| format!("{value:.6}"))))
        })
    }

    pub(super) fn advice_sentences(&self) -> Vec<String> {
        let conditioner =
            format!("the SHA-256 conditioner, and claim {} bits a sample", self.safe_claim());
        let bits = if self.estimates.bits_per_symbol == 1 { "bits" } else { "low bits" };
        let (reason, method) = match self.advice {
            Advice::TooShort => {
                return vec!["There are too few samples to choose an extractor.".into()];
            }
            Advice::NoEntropy => {
                return vec!["The source is predictable. No extractor can make it random.".into()];
            }
            Advice::Conditioner => {
                return vec![
                    "The samples drift, or depend on each other, in a way that no exact extractor mends.".into(),
                    format!("Use {conditioner}."),
                ];
            }
            Advice::Peres => (
                format!("The {bits} look independent."),
                "Peres' extractor keeps nearly all their entropy".into(),
            ),
            Advice::Blum { order } => (
                format!(
                    "The {bits} depend on those before them, so von Neumann, Peres and Elias do not suit."
                ),
                format!("Blum's extractor of order {order} leaves no measurable correlation"),
            ),
            Advice::Rank => (
                "The intervals look independent, and show no drift.".into(),
                "Rank extraction gets the most from them".into(),
            ),
        };
        vec![reason, format!("{method}."), format!("For keys, use {conditioner}.")]
    }

    fn describe(&self, autocorrelation: &[f64]) -> String {
        let by_lag = autocorrelation.iter().enumerate().rev();
        let Some((index, strongest)) = by_lag.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())) else {
            return "none can be measured, as nothing changes".into();
        };
        let verdict =
            if strongest.abs() > self.statistics.chance_level { "more than" } else { "within" };
        let other = match index {
            0 => "the strongest".into(),
            _ => format!("and at most {strongest:+.4}, at lag {}", index + 1),
        };
        format!("{:+.4} at lag 1, {other}; that is {verdict} chance", autocorrelation[0])
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
