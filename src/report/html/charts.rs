//! Curves and heat maps as inline SVG.

use super::{each, escape};
use crate::diagnosis::Curve;

const NO_VALUES: &str = "<p>No values.</p>\n";
/// As many as style.css has.
const COLOURS: usize = 6;
/// A larger map is drawn in blocks that each show their worst value.
const MOST_CELLS: usize = 64;

/// Whole decades, laid out between two pixel positions.
struct Axis {
    decades: (i32, i32),
    pixels: (f64, f64),
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, pixels: (f64, f64)) -> Option<Self> {
        let (low, high) = bounds(values)?;
        let first = low.log10().floor() as i32;
        let decades = (first, (high.log10().ceil() as i32).max(first + 1));
        Some(Self { decades, pixels })
    }

    fn place(&self, value: f64) -> f64 {
        let (first, last) = self.decades;
        let share = (value.log10() - f64::from(first)) / f64::from(last - first);
        self.pixels.0 + share * (self.pixels.1 - self.pixels.0)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let (first, last) = self.decades;
        let values = (first..=last)
            .step_by((last - first) as usize / 12 + 1)
            .map(|decade| 10f64.powi(decade));
        values.map(|value| (self.place(value), number(value)))
    }
}

fn bounds(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let spans = values.map(|value| (value, value));
    spans.reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

/// About three digits: `0.25`, `12.5`, `4.19M`.
fn number(value: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| value >= *scale)
        .unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.2e}", value / scale).parse().unwrap_or(value);
    format!("{rounded}{unit}")
}

fn svg(width: f64, height: f64, label: &str, content: &str) -> String {
    format!(
        "<svg role=\"img\" aria-label=\"{label}\" width=\"{width:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n{content}</svg>\n"
    )
}

pub fn curves(x_label: &str, y_label: &str, curves: &[Curve]) -> String {
    let drawable = |curve: &Curve| -> Vec<(f64, f64)> {
        let fits = |value: f64| value.is_normal() && value > 0.0;
        curve
            .points
            .iter()
            .copied()
            .filter(|&(x, y)| fits(x) && fits(y))
            .collect()
    };
    let all: Vec<_> = curves.iter().flat_map(drawable).collect();
    let (left, right, top, bottom) = (70.0, 690.0, 14.0, 310.0);
    let across = Axis::over(all.iter().map(|point| point.0), (left, right));
    let up = Axis::over(all.iter().map(|point| point.1), (bottom, top));
    let Some((across, up)) = across.zip(up) else {
        return NO_VALUES.into();
    };
    let (x_label, y_label) = (escape(x_label), escape(y_label));
    let mut chart = each(across.ticks(), |(x, label)| {
        format!(
            r#"<path class="grid" d="M{x:.1} {top}V{bottom}"/><text x="{x:.1}" y="328" text-anchor="middle">{label}</text>"#
        )
    });
    chart += &each(up.ticks(), |(y, label)| {
        format!(
            r#"<path class="grid" d="M{left} {y:.1}H{right}"/><text x="62" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
        )
    });
    chart += &format!(
        r#"<text x="380" y="350" text-anchor="middle">{x_label}</text><text transform="translate(16 162) rotate(-90)" text-anchor="middle">{y_label}</text>"#
    );
    let mut legend = String::new();
    for (index, curve) in curves.iter().enumerate() {
        let dashed = if index / COLOURS % 2 == 1 {
            " dashed"
        } else {
            ""
        };
        let (class, name) = (format!("c{}{dashed}", index % COLOURS), escape(&curve.name));
        let points = drawable(curve);
        let line = each(&points, |&(x, y)| {
            format!("{:.1},{:.1} ", across.place(x), up.place(y))
        });
        let dots = each(&points, |&(x, y)| {
            format!(
                r#"<circle cx="{:.1}" cy="{:.1}" r="3"><title>{name}: {} at {}</title></circle>"#,
                across.place(x),
                up.place(y),
                number(y),
                number(x)
            )
        });
        chart += &format!("\n<g class=\"{class}\"><polyline points=\"{line}\"/>{dots}</g>\n");
        legend += &format!("<li><span class=\"{class}\"></span>{name}</li>");
    }
    svg(
        720.0,
        360.0,
        &format!("{y_label} against {x_label}"),
        &chart,
    ) + &format!("<ul class=\"legend\">{legend}</ul>\n")
}

/// From pale yellow to dark red, which also reads without colour vision.
fn heat(share: f64) -> String {
    format!(
        "hsl({:.0} 85% {:.0}%)",
        52.0 * (1.0 - share),
        86.0 - 54.0 * share
    )
}

pub fn heat_map(unit: &str, labels: &[String], values: &[Vec<Option<f64>>]) -> String {
    let per_cell = labels.len().div_ceil(MOST_CELLS).max(1);
    let name = |block: &[String]| match block {
        [first, .., last] => format!("{first} to {last}"),
        _ => block.concat(),
    };
    let names: Vec<_> = labels.chunks(per_cell).map(name).collect();
    let worst = |row: usize, column: usize| {
        let rows = values.iter().skip(row * per_cell).take(per_cell);
        let block = rows.flat_map(|row| row.iter().skip(column * per_cell).take(per_cell));
        block
            .flatten()
            .copied()
            .filter(|value| value.is_finite())
            .reduce(f64::max)
    };
    let side = names.len();
    let cells: Vec<_> = (0..side * side)
        .map(|index| worst(index / side, index % side))
        .collect();
    let Some((low, high)) = bounds(cells.iter().flatten().copied()) else {
        return NO_VALUES.into();
    };
    // At least twofold, so that the noise of an even map is not painted as a fault.
    let top = high.max(2.0 * low).max(low + f64::EPSILON);
    let unit = escape(unit);
    let size = (768.0 / side as f64).min(48.0);
    let longest = names
        .iter()
        .map(|name| name.chars().count())
        .max()
        .unwrap_or_default();
    let margin = 12.0 + 7.0 * longest.min(40) as f64;
    let start = |index: usize| margin + size * index as f64;

    let mut map = each(names.iter().enumerate(), |(index, name)| {
        let (name, middle, edge) = (escape(name), start(index) + size / 2.0 + 4.0, margin - 6.0);
        format!(
            "<text x=\"{edge}\" y=\"{middle:.1}\" text-anchor=\"end\">{name}</text><text transform=\"translate({middle:.1} {edge}) rotate(-90)\">{name}</text>\n"
        )
    });
    for (index, cell) in cells.iter().enumerate() {
        let (row, column) = (index / side, index % side);
        let (x, y) = (start(column), start(row));
        let place = format!(
            r#"x="{x:.1}" y="{y:.1}" width="{0:.1}" height="{0:.1}""#,
            size - 1.0
        );
        let Some(value) = *cell else {
            map += &format!("<rect class=\"empty\" {place}/>\n");
            continue;
        };
        let (share, shown) = ((value - low) / (top - low), number(value));
        let (from, to) = (escape(&names[row]), escape(&names[column]));
        map += &format!(
            "<rect {place} fill=\"{}\"><title>{from}, {to}: {shown} {unit}</title></rect>\n",
            heat(share)
        );
        if size >= 40.0 {
            let ink = if share > 0.6 { "on-dark" } else { "on-light" };
            let (x, y) = (x + size / 2.0, y + size / 2.0 + 4.0);
            map += &format!(
                "<text class=\"{ink}\" x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"middle\">{shown}</text>\n"
            );
        }
    }
    let scale = each([0.0, 0.25, 0.5, 0.75, 1.0], |share| {
        format!(
            "<li><span class=\"heat\" style=\"background:{}\"></span>{} {unit}</li>",
            heat(share),
            number(low + share * (top - low))
        )
    });
    svg(
        start(side),
        start(side),
        &format!("heat map in {unit}"),
        &map,
    ) + &format!("<ul class=\"legend\">{scale}</ul>\n")
}
