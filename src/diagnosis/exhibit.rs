//! Tables, trees and charts that go with a diagnosis, in a form that every report can draw.

#[derive(Debug, Clone)]
pub struct Exhibit {
    pub title: String,
    pub prominence: Prominence,
    pub body: Body,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prominence {
    Always,
    /// In text with `-v`, and in the HTML page.
    Verbose,
    /// Only in the HTML page.
    Page,
}

#[derive(Debug, Clone)]
pub enum Body {
    /// Laid out for a fixed-width font.
    Lines(Vec<String>),
    /// The header may be empty.
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Depth first.
    Tree(Vec<TreeRow>),
    /// Both axes are logarithmic.
    Curves {
        x_label: String,
        y_label: String,
        curves: Vec<Curve>,
    },
    /// A square of values, where higher is worse.
    HeatMap {
        unit: String,
        labels: Vec<String>,
        values: Vec<Vec<Option<f64>>>,
    },
}

#[derive(Debug, Clone)]
pub struct TreeRow {
    pub depth: usize,
    pub label: String,
    pub note: String,
    pub is_fault: bool,
}

#[derive(Debug, Clone)]
pub struct Curve {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

impl Exhibit {
    pub fn new(title: impl Into<String>, prominence: Prominence, body: Body) -> Self {
        Self {
            title: title.into(),
            prominence,
            body,
        }
    }
}
