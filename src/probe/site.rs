//! A site's own files of checks.

use crate::error::Result;
use crate::facts::Environment;
use crate::rules::Catalogue;

pub fn catalogue(_environment: &Environment) -> Result<Catalogue> {
    Ok(Catalogue::default())
}
