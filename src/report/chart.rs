//! Curves and heat maps in a few lines of text.

use crate::diagnosis::{Body, Curve};
use crate::facts::bench::{figure, size_words};
use crate::text;

const ROWS: usize = 7;
const COLUMNS: usize = 45;
const MARKS: [char; 6] = ['*', 'o', '+', 'x', '#', '@'];
/// Where two curves meet.
const CROSSING: char = '=';
const SHADES: [char; 5] = ['.', ':', '+', '*', '#'];
/// The darkest shade is at least this many times the lightest, so that an even map looks even.
const LEAST_CONTRAST: f64 = 3.0;

/// Nothing for a body that is no chart.
pub fn lines(body: &Body) -> Vec<String> {
    match body {
        Body::Curves {
            x_label,
            y_label,
            curves,
        } => plot(x_label, y_label, curves),
        Body::HeatMap {
            unit,
            labels,
            values,
        } => heat_map(unit, labels, values),
        _ => Vec::new(),
    }
}

/// A logarithmic scale.
#[derive(Clone, Copy)]
struct Scale {
    least: f64,
    most: f64,
}

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let scales = values
            .filter(|&value| is_drawable(value))
            .map(|value| Self {
                least: value,
                most: value,
            });
        scales.reduce(|all, one| Self {
            least: all.least.min(one.least),
            most: all.most.max(one.most),
        })
    }

    fn step(self, value: f64, steps: usize) -> usize {
        let share = (value / self.least).ln() / (self.most / self.least).ln();
        ((share * (steps - 1) as f64).round() as usize).min(steps - 1)
    }
}

fn is_drawable(value: f64) -> bool {
    value.is_finite() && value > 0.0
}

fn plot(x_label: &str, y_label: &str, curves: &[Curve]) -> Vec<String> {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let (Some(across), Some(up)) = (
        Scale::of(points().map(|point| point.0)),
        Scale::of(points().map(|point| point.1)),
    ) else {
        return Vec::new();
    };
    let mut grid = [[' '; COLUMNS]; ROWS];
    for (curve, &mark) in curves.iter().zip(MARKS.iter().cycle()) {
        for &(x, y) in curve
            .points
            .iter()
            .filter(|&&(x, y)| is_drawable(x) && is_drawable(y))
        {
            let cell = &mut grid[ROWS - 1 - up.step(y, ROWS)][across.step(x, COLUMNS)];
            *cell = if *cell == ' ' || *cell == mark {
                mark
            } else {
                CROSSING
            };
        }
    }
    let mut legend = curves
        .iter()
        .zip(MARKS.iter().cycle())
        .map(|(curve, mark)| format!("  {mark} {}", text::printable(&curve.name)));
    let row = |(index, cells): (usize, &[char; COLUMNS])| {
        let label = match index {
            0 => format!("{} {y_label}", figure(up.most)),
            _ if index == ROWS - 1 => format!("{} {y_label}", figure(up.least)),
            _ => String::new(),
        };
        let cells: String = cells.iter().collect();
        format!("{label:>11} |{cells}{}", legend.next().unwrap_or_default())
            .trim_end()
            .to_owned()
    };
    let mut lines: Vec<_> = grid.iter().enumerate().map(row).collect();
    let end = |x: f64| {
        if x_label == "bytes" {
            size_words(x as usize)
        } else {
            format!("{} {x_label}", figure(x))
        }
    };
    let (left, right) = (end(across.least), end(across.most));
    lines.push(format!("{:>11} +{:-<COLUMNS$}", "", ""));
    lines.push(format!(
        "{:>13}{left:<10}{:^25}{right:>10}",
        "", "(logarithmic)"
    ));
    lines.extend(legend);
    lines
}

fn heat_map(unit: &str, labels: &[String], values: &[Vec<Option<f64>>]) -> Vec<String> {
    let Some(found) = Scale::of(values.iter().flatten().flatten().copied()) else {
        return Vec::new();
    };
    let scale = Scale {
        most: found.most.max(found.least * LEAST_CONTRAST),
        ..found
    };
    let labels: Vec<_> = labels.iter().map(|label| text::printable(label)).collect();
    let width = labels
        .iter()
        .map(|label| label.chars().count())
        .max()
        .unwrap_or(0);
    let gap = if labels.len() > 32 { "" } else { " " };
    let shade = |value: &Option<f64>| {
        format!(
            "{gap}{}",
            value.map_or(' ', |value| SHADES[scale.step(value, SHADES.len())])
        )
    };
    let row = |(label, row): (_, &Vec<Option<f64>>)| {
        format!(
            "{label:<width$} |{}|",
            row.iter().map(shade).collect::<String>()
        )
    };
    let (lightest, darkest) = (SHADES[0], SHADES[SHADES.len() - 1]);
    let key = format!(
        "from {lightest} {} {unit} to {darkest} {} {unit}; columns in the order of the rows",
        figure(scale.least),
        figure(scale.most)
    );
    labels.iter().zip(values).map(row).chain([key]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rising_curve_runs_from_corner_to_corner() {
        let points = vec![(1.0, 0.2), (0.0, f64::NAN), (4194304.0, 400.0)];
        let drawn = plot(
            "bytes",
            "us",
            &[Curve {
                name: "a\x1b".into(),
                points,
            }],
        );
        assert_eq!(drawn[0], format!("     400 us |{:>45}  * a\\u{{1b}}", '*'));
        assert_eq!(drawn[ROWS - 1], "   0.200 us |*");
        assert!(drawn[ROWS + 1].ends_with("4 MiB"));
    }

    #[test]
    fn only_a_slow_node_is_dark() {
        let labels = ["a", "b", "c"].map(String::from);
        let map = |slow| {
            vec![
                vec![None, Some(2.0), slow],
                vec![Some(2.0), None, slow],
                vec![slow, slow, None],
            ]
        };
        assert_eq!(
            heat_map("us", &labels, &map(Some(9.0)))[..3],
            ["a |   . #|", "b | .   #|", "c | # #  |"]
        );
        assert_eq!(heat_map("us", &labels, &map(Some(2.1)))[2], "c | . .  |");
    }
}
