//! What glibc's loader would do, worked out from the files.

use std::sync::Arc;

use super::elf::ElfFile;
use crate::facts::libraries::LibraryId;

/// The mapped files behind `Facts::libraries`, for probes that look inside them.
#[derive(Default)]
pub struct Files(Vec<Option<Arc<ElfFile>>>);

impl Files {
    pub fn get(&self, id: LibraryId) -> Option<&ElfFile> {
        self.0.get(id)?.as_deref()
    }

    /// Every file that loads, the program first.
    pub fn iter(&self) -> impl Iterator<Item = (LibraryId, &ElfFile)> {
        self.0
            .iter()
            .enumerate()
            .filter_map(|(id, file)| Some((id, file.as_deref()?)))
    }
}
