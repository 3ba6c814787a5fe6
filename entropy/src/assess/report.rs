//! An assessment as one HTML page.

mod plots;

use std::format;
use std::string::String;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary::CAVEAT;
use super::{Assessment, Iid, Track, Verdict};

const STYLE: &str = include_str!("report/style.css");

impl Assessment {
    /// A page with the histogram, the autocorrelation and the estimates. It is one file with no
    /// scripts, and refers to no other. `name` says what was assessed, and `commands` are shown
    /// below the advice, as the way to follow it. Both are escaped.
    pub fn to_html(&self, name: &str, commands: &[String]) -> String {
        let (estimates, statistics) = (&self.estimates, &self.statistics);
        let (bits, limiting) = (estimates.bits_per_symbol, estimates.limiting());
        let correlation =
            |values| PreEscaped(plots::autocorrelation(values, statistics.chance_level));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Entropy of " (name) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    h1 { "Entropy of " (name) }
                    p { (CAVEAT) }
                    @for warning in &self.warnings { p.warning { "Warning: " (warning) "." } }
                    dl { @for (topic, finding) in self.findings() { dt { (topic) } dd { (finding) } } }
                    h2 { "Which extractor" }
                    p { @for sentence in self.advice_sentences() { (sentence) br; } }
                    @for command in commands { pre { (command) } }
                    h2 { "The samples" }
                    div.plots {
                        figure { figcaption { "Histogram" } (PreEscaped(plots::histogram(&statistics.histogram))) }
                        figure { figcaption { "Autocorrelation" } (correlation(&statistics.autocorrelation)) }
                        @if bits > 1 {
                            figure {
                                figcaption { "Autocorrelation of the low bit" }
                                (correlation(&statistics.low_bit_autocorrelation))
                            }
                        }
                    }
                    p { "An autocorrelation within the grey band may be chance." }
                    h2 { "Estimates" }
                    p {
                        "Bits of min-entropy a sample, by SP 800-90B. The lowest counts."
                        @if estimates.h_bitstring.is_some() {
                            " An estimate for a bit of the bitstring is multiplied by " (bits) "."
                        }
                    }
                    table {
                        tr { th { "Estimator" } th { "Track" } th { "Bits" } th { "Of " (bits) } }
                        @for (track, name, value) in estimates.per_sample() {
                            tr.limiting[(track, name) == limiting] .bitstring[track == Track::Bitstring] {
                                td { (name) } td { (track) } td { (format!("{value:.6}")) }
                                td { div.bar { div style=(format!("width: {:.1}%", value / f64::from(bits) * 100.0)) {} } }
                            }
                        }
                    }
                    @if let Some(iid) = &self.iid { (iid_section(iid)) }
                    p.digest { "SHA-256 of the samples: " (estimates.sha256) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn iid_section(iid: &Iid) -> Markup {
    html! {
        h2 { "IID tests" }
        p { @for sentence in iid.sentences() { (sentence) br; } }
        table.iid {
            tr { th { "Test" } th { "Statistic" } th { "Verdict" } th { "Against chance" } th { "Among its shuffles" } }
            @for outcome in &iid.tests {
                tr.warning[outcome.verdict == Verdict::Failed] {
                    td { (outcome.test) }
                    @for cell in outcome.cells() { td { (cell) } }
                    td { @if outcome.shuffles.is_some() { (PreEscaped(plots::among(outcome.statistic, &outcome.shuffled))) } }
                }
            }
        }
        p { "The bars count the shuffles by their statistic, and the orange line is that of the samples in their own order. A test passes, and stops, once six shuffles lie on each side." }
    }
}
