//! A section that is read in small pieces. Mapping 170 MB of device code to see its headers costs
//! ten times the memory, and from a cold cache four times the time.

use std::fs::File;
use std::os::unix::fs::FileExt;

pub trait Section {
    fn size(&self) -> u64;

    /// Up to `most` bytes; fewer at the end of the section or of the file.
    fn read(&self, offset: u64, most: usize) -> Vec<u8>;
}

pub struct FileSection {
    pub file: File,
    pub start: u64,
    pub size: u64,
}

impl Section for FileSection {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, most: usize) -> Vec<u8> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(most as u64) as usize];
        let length = self
            .file
            .read_at(&mut bytes, self.start.saturating_add(offset));
        bytes.truncate(length.unwrap_or(0));
        bytes
    }
}

#[cfg(test)]
impl Section for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, offset: u64, most: usize) -> Vec<u8> {
        self.iter()
            .skip(offset as usize)
            .take(most)
            .copied()
            .collect()
    }
}

/// The offset of the first byte from `offset` on that is not the linker's padding.
pub fn skip_padding(section: &impl Section, mut offset: u64) -> Option<u64> {
    loop {
        let bytes = section.read(offset, 4096);
        match bytes.iter().position(|&byte| byte != 0) {
            Some(index) => return Some(offset + index as u64),
            None if bytes.is_empty() => return None,
            None => offset += bytes.len() as u64,
        }
    }
}
