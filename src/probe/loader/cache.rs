//! ld.so.cache, in the format that every glibc since 2.2 writes, alone or behind the older table.

use std::cmp::Ordering;

use crate::facts::FilePath;
use crate::facts::program::Machine;
use crate::probe::elf::{read, until_nul};
use crate::probe::system;
use crate::text;

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER: usize = 48;
const ENTRY: usize = 24;
const LARGEST_FILE: u64 = 64 << 20;

/// A missing or damaged cache is an empty one, as it is to the loader.
#[derive(Default)]
pub struct Cache {
    /// From the header on, which is where string offsets count from.
    bytes: Vec<u8>,
    count: usize,
}

impl Cache {
    pub fn read(path: &FilePath) -> Self {
        Self::parse(system::read_start(path, LARGEST_FILE).unwrap_or_default())
    }

    pub fn parse(mut bytes: Vec<u8>) -> Self {
        if bytes.starts_with(OLD_MAGIC) {
            let old_table = 16 + 12 * read::<u32>(&bytes, 12).unwrap_or(0) as usize;
            bytes.drain(..old_table.next_multiple_of(8).min(bytes.len()));
        }
        let count = read::<u32>(&bytes, MAGIC.len()).unwrap_or(0) as usize;
        if !bytes.starts_with(MAGIC) || HEADER + count * ENTRY > bytes.len() {
            return Self::default();
        }
        Self { bytes, count }
    }

    /// `subfolders` are the CPU-specific ones that this host accepts, the best first.
    pub fn find(&self, name: &str, machine: Machine, subfolders: &[String]) -> Option<FilePath> {
        let wanted_flags = match machine {
            Machine::X86_64 => 0x0303,
            Machine::Ppc64le => 0x0503,
            Machine::Aarch64 => 0x0a03,
            Machine::Other(_) => return None,
        };
        let name = text::to_bytes(name);
        let entries = self
            .bytes
            .get(HEADER..HEADER + self.count * ENTRY)?
            .as_chunks::<ENTRY>()
            .0;
        let compare =
            |entry: &[u8; ENTRY]| compare_names(self.string(entry, 4).unwrap_or_default(), &name);
        // Sorted with the greatest name first.
        let first = entries.partition_point(|entry| compare(entry) == Ordering::Greater);
        let named = entries[first..]
            .iter()
            .take_while(|entry| compare(entry) == Ordering::Equal);
        let ranked = named
            .filter(|entry| read::<u32>(*entry, 0) == Some(wanted_flags))
            .filter_map(|entry| {
                let path = FilePath::from(text::from_bytes(self.string(entry, 8)?));
                let rank = match read::<u64>(entry, 16)? {
                    0 => subfolders.len(),
                    _ => subfolders
                        .iter()
                        .position(|subfolder| path.folder().ends_with(subfolder))?,
                };
                Some((rank, path))
            });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, path)| path)
    }

    fn string(&self, entry: &[u8], field: usize) -> Option<&[u8]> {
        Some(until_nul(
            self.bytes.get(read::<u32>(entry, field)? as usize..)?,
        ))
    }
}

/// ldconfig's order: runs of digits compare as numbers, and sort after other characters.
fn compare_names(mut a: &[u8], mut b: &[u8]) -> Ordering {
    fn token(name: &mut &[u8]) -> Option<(bool, i64)> {
        let digits = name.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (head, rest) = name.split_at_checked(digits.max(1))?;
        *name = rest;
        let number = || {
            head.iter().fold(0i64, |sum, digit| {
                sum.wrapping_mul(10).wrapping_add((digit - b'0').into())
            })
        };
        Some(if digits > 0 {
            (true, number())
        } else {
            (false, (head[0] as std::ffi::c_char).into())
        })
    }
    std::iter::from_fn(|| token(&mut a)).cmp(std::iter::from_fn(|| token(&mut b)))
}
