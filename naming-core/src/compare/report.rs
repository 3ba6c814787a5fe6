//! Measurements as one HTML page of bar charts.

use alloc::format;
use alloc::string::String;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{LEVELS, Measurement, Workload};

const TITLE: &str = "Navigation and caching in a name service";

/// A title, how many decimals to show, and the value.
type Figure<'a> = (&'a str, usize, &'a dyn Fn(&Measurement) -> f64);

/// A page that plots messages, latency, stale answers and the load on each level, with a row for
/// each measurement. It is one file with no scripts, and refers to no other.
pub fn report(workload: &Workload, measurements: &[Measurement]) -> String {
    let costs: [Figure<'_>; 5] = [
        ("Messages a look-up", 2, &|it| it.messages_per_lookup),
        ("Median latency, ms", 1, &|it| it.latency_p50.as_secs_f64() * 1e3),
        ("99th percentile, ms", 1, &|it| it.latency_p99.as_secs_f64() * 1e3),
        ("Cache hits, %", 0, &|it| it.hit_rate * 100.0),
        ("Stale answers", 0, &|it| it.stale_answers.into()),
    ];
    let load_of =
        [0, 1, 2, 3].map(|level| move |it: &Measurement| it.load_per_level[level] * 100.0);
    let loads = [0, 1, 2, 3].map(|level| -> Figure<'_> { (LEVELS[level], 1, &load_of[level]) });
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (TITLE) }
            style { (PreEscaped(include_str!("report.css"))) }
            h1 { (TITLE) }
            p { (workload.describe()) }
            h2 { "What a look-up costs" }
            p { "A multicast counts as one message for each server. Each column has its own scale." }
            (chart(&costs, measurements))
            h2 { "Load on each level" }
            p { "Requests that reach all the servers of a level, for each 100 look-ups." }
            (chart(&loads, measurements))
        }
    };
    page.into_string() + "\n"
}

fn chart(figures: &[Figure<'_>], measurements: &[Measurement]) -> Markup {
    html! {
        div.chart { table {
            tr { th { "Navigation" } th { "Cache" } @for (title, ..) in figures { th.figure { (title) } } }
            @for group in measurements.chunk_by(|a, b| a.navigation == b.navigation) {
                tbody {
                    @for (index, row) in group.iter().enumerate() {
                        tr class=(row.caching) {
                            th { @if index == 0 { (row.navigation) } }
                            td { (row.caching) }
                            @for figure in figures { (bar(figure, row, measurements)) }
                        }
                    }
                }
            }
        } }
    }
}

fn bar(&(_, decimals, value): &Figure<'_>, row: &Measurement, all: &[Measurement]) -> Markup {
    let longest = all.iter().map(value).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        td {
            i style=(format!("width: {:.1}%", 72.0 * (value(row) / longest))) {}
            (format!("{:.decimals$}", value(row)))
        }
    }
}
