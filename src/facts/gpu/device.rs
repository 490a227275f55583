//! GPU architectures and NVIDIA driver versions, as people and files write them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::tables::{CUDA, GPUS};
use crate::facts::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    Cuda,
    Rocm,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Architecture {
    /// A compute capability times ten: 86 for sm_86.
    Sm(u32),
    /// An AMD processor: `gfx90a`.
    Gfx(String),
}

/// An NVIDIA driver.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Driver {
    /// Such as 535.104.5, where it is known.
    pub release: Option<Version>,
    /// The CUDA version that it came with; for a driver newer than our table, the last in the table.
    pub cuda: Version,
}

impl Architecture {
    pub fn platform(&self) -> Platform {
        match self {
            Self::Sm(_) => Platform::Cuda,
            Self::Gfx(_) => Platform::Rocm,
        }
    }

    /// From a product name such as `NVIDIA A100-SXM4-40GB`.
    pub fn of_model(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let mut words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
        let (architecture, _) = words.find_map(|word| {
            let mut models = GPUS.models.iter();
            models.find(|(_, names)| names.iter().any(|name| name == word))
        })?;
        Self::of_code(architecture)
    }

    fn of_code(text: &str) -> Option<Self> {
        if let Some(digits) = text.strip_prefix("gfx") {
            let digits = digits.split(':').next()?;
            let is_processor = (3..=4).contains(&digits.len())
                && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
            return is_processor.then(|| Self::Gfx(format!("gfx{digits}")));
        }
        let prefixes = ["sm_", "sm", "compute_", "cc"];
        let number = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
        let number = number.unwrap_or(text).trim_end_matches(['a', 'f']);
        let capability = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
            _ => number.parse(),
        };
        capability
            .ok()
            .filter(|sm| (20..300).contains(sm))
            .map(Self::Sm)
    }
}

/// The value of `--gpu`.
impl FromStr for Architecture {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let code = text.trim().to_ascii_lowercase();
        Self::of_code(&code)
            .or_else(|| Self::of_model(&code))
            .ok_or_else(|| {
                format!("{text:?} is not a GPU; give its architecture (sm_80, gfx90a) or model (a100, mi250x)")
            })
    }
}

impl Driver {
    pub fn of_release(release: Version) -> Option<Self> {
        let mut releases = CUDA.releases.iter();
        let newest = releases.rfind(|known| known.driver <= release.major())?;
        Some(Self {
            release: Some(release),
            cuda: newest.cuda.clone(),
        })
    }

    pub fn of_cuda(cuda: &Version) -> Self {
        Self {
            release: None,
            cuda: Version::new(&[cuda.major(), cuda.minor()]),
        }
    }

    /// It is of a later branch than any in our table, so `cuda` is only a lower bound.
    pub fn is_beyond_table(&self) -> bool {
        let last = CUDA.releases.last().map_or(0, |known| known.driver);
        self.release
            .as_ref()
            .is_some_and(|release| release.major() > last)
    }
}

/// The value of `--driver`: either number that nvidia-smi prints.
impl FromStr for Driver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_start_matches(['r', 'R']);
        let is_number = number
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        Version::parse(number)
            .filter(|_| is_number)
            .and_then(|version| match version.major() {
                6..30 => Some(Self::of_cuda(&version)),
                ..2000 => Self::of_release(version),
                _ => None,
            })
            .ok_or_else(|| {
                format!("{text:?} is not an NVIDIA driver; give its version (535, 535.104.05) or its CUDA version (12.2)")
            })
    }
}

/// The first toolkit that writes this PTX version.
pub fn toolkit_of_ptx(ptx: &Version) -> Version {
    let known = CUDA.releases.iter().find(|known| known.ptx == *ptx);
    known.map_or_else(
        // PTX 9.n is CUDA 13.n.
        || Version::new(&[ptx.major().saturating_add(4), ptx.minor()]),
        |known| known.cuda.clone(),
    )
}

impl fmt::Display for Platform {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Cuda => "CUDA",
            Self::Rocm => "ROCm",
        })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sm(capability) => write!(out, "sm_{capability}"),
            Self::Gfx(processor) => out.pad(processor),
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.release {
            Some(release) => write!(out, "driver {} (CUDA {})", release.major(), self.cuda),
            None => write!(out, "the driver (CUDA {})", self.cuda),
        }
    }
}

impl TryFrom<String> for Architecture {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Architecture> for String {
    fn from(architecture: Architecture) -> Self {
        architecture.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_named_by_architecture_capability_or_model() {
        for text in [
            "sm_80",
            "SM80",
            "80",
            "8.0",
            "cc80",
            "a100",
            "NVIDIA A100-SXM4-40GB",
        ] {
            assert_eq!(text.parse(), Ok(Architecture::Sm(80)), "{text}");
        }
        assert_eq!("sm_90a".parse(), Ok(Architecture::Sm(90)));
        for text in ["gfx90a", "gfx90a:xnack-", "MI250X"] {
            assert_eq!(text.parse(), Ok(Architecture::Gfx("gfx90a".into())));
        }
        for text in ["", "sm_", "sm_8", "gfx", "ampere?", "a1000", "99999999999"] {
            assert!(text.parse::<Architecture>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_driver_is_named_by_release_or_cuda_version() {
        let cuda = |text: &str| text.parse::<Driver>().map(|driver| driver.cuda.to_string());
        for text in ["535", "535.104.05", "r535", "12.2"] {
            assert_eq!(cuda(text).as_deref(), Ok("12.2"), "{text}");
        }
        for text in ["", "new", "53", "535x", "12040", "-1"] {
            assert!(cuda(text).is_err(), "{text}");
        }
    }
}
