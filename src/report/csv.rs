//! The measurements of a diagnosis as comma-separated values.

use serde_json::Value;

use crate::diagnosis::Diagnosis;
use crate::text;

const COLUMNS: [&str; 10] = [
    "test", "bytes", "value", "unit", "low", "high", "samples", "waited", "span", "mpi",
];

pub fn render(diagnosis: &Diagnosis) -> String {
    let rows = diagnosis
        .fields
        .get("measurements")
        .and_then(Value::as_array);
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Writing rows of one length to memory does not fail.
    let _ = writer.write_record(COLUMNS);
    for row in rows.into_iter().flatten() {
        let _ = writer.write_record(COLUMNS.map(|column| match &row[column] {
            Value::String(words) => text::printable(words).into_owned(),
            Value::Null => String::new(),
            number => number.to_string(),
        }));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}
