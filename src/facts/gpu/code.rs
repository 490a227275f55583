//! The device code in one file, and which GPUs it runs on.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::tables::GPUS;
use super::{Architecture, Platform};
use crate::facts::Version;
use crate::facts::libraries::LibraryId;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceCode {
    pub library: LibraryId,
    /// One entry for each distinct set of images.
    pub units: Vec<Units>,
    /// The CUDA toolkit that compiled it.
    pub toolkit: Option<Version>,
    /// Part of it could not be read, so a missing architecture proves nothing.
    pub is_partial: bool,
}

/// Compilation units that hold the same images. The driver picks one image from each unit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Units {
    pub images: BTreeSet<Image>,
    pub count: usize,
    /// At least one is large enough to hold a kernel.
    pub has_kernels: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Image {
    Cubin(Target),
    Ptx {
        target: Target,
        version: Version,
    },
    /// An AMD code object, by its processor: `gfx90a`, `gfx11-generic` or `amdgcnspirv`.
    Amd(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub sm: u32,
    pub reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    General,
    /// sm_100f.
    Family,
    /// sm_90a.
    Exact,
}

impl DeviceCode {
    pub fn images(&self) -> BTreeSet<&Image> {
        self.units.iter().flat_map(|units| &units.images).collect()
    }

    pub fn add_unit(&mut self, images: BTreeSet<Image>, has_kernels: bool) {
        if let Some(same) = self.units.iter_mut().find(|units| units.images == images) {
            same.count += 1;
            same.has_kernels |= has_kernels;
        } else if !images.is_empty() {
            self.units.push(Units {
                images,
                count: 1,
                has_kernels,
            });
        }
    }
}

impl Image {
    pub fn platform(&self) -> Platform {
        match self {
            Self::Amd(_) => Platform::Rocm,
            _ => Platform::Cuda,
        }
    }

    /// Whether it runs on this GPU, directly or once the driver has compiled it.
    pub fn runs_on(&self, gpu: &Architecture) -> bool {
        match (self, gpu) {
            (Self::Cubin(target) | Self::Ptx { target, .. }, &Architecture::Sm(sm)) => {
                match (self, target.reach) {
                    (_, Reach::Exact) => target.sm == sm,
                    (Self::Ptx { .. }, Reach::General) => target.sm <= sm,
                    _ => target.sm <= sm && target.sm / 10 == sm / 10,
                }
            }
            (Self::Amd(built_for), Architecture::Gfx(processor)) => {
                let generic = GPUS.generic.get(built_for);
                built_for == processor
                    || built_for == "amdgcnspirv"
                    || generic.is_some_and(|members| members.contains(processor))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let suffix = |target: &Target| match target.reach {
            Reach::General => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        match self {
            Self::Cubin(target) => write!(out, "sm_{}{}", target.sm, suffix(target)),
            Self::Ptx { target, .. } => write!(out, "compute_{}{}", target.sm, suffix(target)),
            Self::Amd(processor) => out.pad(processor),
        }
    }
}
