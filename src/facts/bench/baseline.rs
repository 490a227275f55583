//! The file of `bench --save`.

use serde::{Deserialize, Serialize};

use super::{Measurement, Memory, Shape, Trial};

const FORMAT: &str = "mpidoctor-baseline";
const VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    format: String,
    version: u64,
    pub mpi: String,
    pub shape: Shape,
    pub memory: Memory,
    /// Binding and transports in words, to tell what has changed since.
    pub setup: String,
    pub measurements: Vec<Measurement>,
}

impl Baseline {
    pub fn new(mpi: String, memory: Memory, trial: &Trial) -> Self {
        let routes = trial
            .routes
            .iter()
            .map(|route| format!("{route} {}", route.span));
        Self {
            format: FORMAT.into(),
            version: VERSION,
            mpi,
            shape: trial.shape(),
            memory,
            setup: routes
                .chain([trial.binding().to_string()])
                .collect::<Vec<_>>()
                .join("; "),
            measurements: trial.measurements.clone(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        let json: serde_json::Value =
            serde_json::from_slice(bytes).map_err(|error| format!("not a baseline: {error}"))?;
        if json["format"] != FORMAT {
            return Err("not a baseline: make one with `mpidoctor bench --save FILE`".into());
        }
        if json["version"] != VERSION {
            return Err(format!(
                "a baseline of version {}, and this mpidoctor reads version {VERSION}",
                json["version"]
            ));
        }
        let baseline: Self =
            serde_json::from_value(json).map_err(|error| format!("a damaged baseline: {error}"))?;
        match baseline.measurements.iter().find(|one| one.value <= 0.0) {
            Some(one) => Err(format!("a damaged baseline: {} is {}", one.case, one.value)),
            None if baseline.measurements.is_empty() => {
                Err("the baseline holds no measurements".into())
            }
            None => Ok(baseline),
        }
    }
}
