//! Bar plots as inline SVG. Only numbers and fixed words go into them.

use std::boxed::Box;
use std::format;
use std::ops::Range;
use std::string::String;
use std::vec::Vec;

use plotters::prelude::*;

use crate::Correlation;

const BAR: RGBColor = RGBColor(0, 114, 178);
const OWN: RGBColor = RGBColor(213, 94, 0);
const GRID: RGBColor = RGBColor(229, 231, 235);
const AXIS: RGBColor = RGBColor(107, 114, 128);

pub(super) fn histogram(counts: &[u64]) -> String {
    let total = counts.iter().sum::<u64>().max(1) as f64;
    let heights: Vec<_> = counts.iter().map(|&count| count as f64 / total * 100.0).collect();
    let top = heights.iter().copied().fold(0.1, f64::max) * 1.05;
    let places = 0..counts.len() as u32;
    Bars { places, heights: &heights, range: 0.0..top, band: 0.0, x: "value", y: "% of samples" }
        .to_svg()
}

pub(super) fn autocorrelation(values: &[f64], chance_level: f64) -> String {
    let band = chance_level.clamp(1e-6, 1.0);
    let reach = values.iter().fold(band, |reach, value| reach.max(value.abs())) * 1.2;
    let places = 1..Correlation::LAGS + 1;
    Bars { places, heights: values, range: -reach..reach, band, x: "lag", y: "correlation" }
        .to_svg()
}

/// A strip with the histogram of `shuffled`, and a line at `own`.
pub(super) fn among(own: f64, shuffled: &[f64]) -> String {
    const BINS: usize = 41;
    let (low, high) =
        shuffled.iter().fold((own, own), |(low, high), &it| (low.min(it), high.max(it)));
    let share = |value: f64| if high > low { (value - low) / (high - low) } else { 0.5 };
    let place = |value| share(value) * (BINS - 1) as f64;
    let count = |bin| {
        shuffled.iter().filter(|&&it| (-0.5..0.5).contains(&(place(it) - bin as f64))).count()
    };
    let counts: [usize; BINS] = std::array::from_fn(count);
    let top = counts.into_iter().fold(1, usize::max) as f64;
    let mut svg = String::new();
    let mut draw = || {
        let area = SVGBackend::with_string(&mut svg, (756, 56)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area).build_cartesian_2d(-1.0..BINS as f64, 0.0..1.0)?;
        let bar = |x: f64, half: f64, y, colour: RGBColor| {
            Rectangle::new([(x - half, 0.0), (x + half, y)], colour.filled())
        };
        let bars = (0..).zip(counts).filter(|&(_, count)| count > 0);
        let bars = bars.map(|(bin, count)| {
            bar(f64::from(bin), 0.45, (count as f64 / top * 0.8).max(0.06), BAR)
        });
        chart.draw_series(bars.chain([bar(place(own), 0.18, 1.0, OWN)]))?;
        area.present()
    };
    draw().expect("drawing into a string does not fail");
    svg
}

struct Bars<'a> {
    places: Range<u32>,
    heights: &'a [f64],
    range: Range<f64>,
    /// How far a grey band reaches on each side of zero.
    band: f64,
    x: &'static str,
    y: &'static str,
}

impl Bars<'_> {
    fn to_svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string does not fail");
        svg
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let (left, right) = (f64::from(self.places.start) - 0.6, f64::from(self.places.end) - 0.4);
        // Twice the size at which it is shown, since bars are placed on whole pixels.
        let area = SVGBackend::with_string(svg, (900, 600)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(16)
            .x_label_area_size(76)
            .y_label_area_size(130)
            .build_cartesian_2d(left..right, self.range.clone())?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .bold_line_style(GRID.stroke_width(2))
            .light_line_style(TRANSPARENT)
            .axis_style(AXIS.stroke_width(2))
            .label_style(("sans-serif", 32))
            .x_labels(self.places.len().min(8) + 1)
            .x_label_formatter(&|&x| {
                if x.fract() == 0.0 { format!("{:.0}", x.abs()) } else { String::new() }
            })
            .y_labels(7)
            .x_desc(self.x)
            .y_desc(self.y)
            .draw()?;
        let band = Rectangle::new([(left, -self.band), (right, self.band)], AXIS.mix(0.2).filled());
        let half = if self.places.len() > 32 { 0.5 } else { 0.4 };
        let bars = self.places.clone().map(f64::from).zip(self.heights);
        let bars =
            bars.map(|(x, &y)| Rectangle::new([(x - half, 0.0), (x + half, y)], BAR.filled()));
        chart.draw_series(std::iter::once(band).chain(bars))?;
        Ok(area.present()?)
    }
}
