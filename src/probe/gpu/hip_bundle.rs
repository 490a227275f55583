//! The headers in `.hip_fatbin`: one clang offload bundle for each compilation unit.

use std::collections::BTreeSet;
use std::io::Read;

use super::section::{Section, skip_padding};
use crate::facts::gpu::{DeviceCode, Image};
use crate::probe::elf::read;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// Room for the names of about sixty targets.
const LIST_SIZE: usize = 4096;
/// The list is in the first block of a compressed bundle.
const COMPRESSED_START: usize = 256 << 10;

pub fn parse(section: &impl Section) -> DeviceCode {
    let mut code = DeviceCode::default();
    let mut offset = 0;
    while let Some(start) = skip_padding(section, offset) {
        let head = section.read(start, LIST_SIZE);
        let bundle = if head.starts_with(COMPRESSED_MAGIC) {
            compressed(&section.read(start, COMPRESSED_START))
        } else {
            plain(&head)
        };
        let Some((images, size)) = bundle.filter(|&(_, size)| size <= section.size() - start)
        else {
            code.is_partial = true;
            break;
        };
        code.add_unit(images, true);
        offset = start + size;
    }
    code
}

/// A bundle's images and its size.
fn plain(head: &[u8]) -> Option<(BTreeSet<Image>, u64)> {
    let count = read::<u64>(head.strip_prefix(MAGIC)?, 0)?;
    let (mut images, mut at, mut end) = (BTreeSet::new(), MAGIC.len() + 8, 0);
    for _ in 0..count {
        end = end.max(read::<u64>(head, at)?.checked_add(read(head, at + 8)?)?);
        let length = read::<u64>(head, at + 16)? as usize;
        let name = std::str::from_utf8(head.get(at + 24..)?.get(..length)?).ok()?;
        images.extend(processor(name).map(|name| Image::Amd(name.into())));
        at += 24 + length;
    }
    Some((images, end.max(at as u64)))
}

/// Versions 2 and 3. Version 1 does not record its size.
fn compressed(start: &[u8]) -> Option<(BTreeSet<Image>, u64)> {
    let (size, header) = match read::<u16>(start, 4)? {
        2 => (read::<u32>(start, 8)?.into(), 24),
        3 => (read::<u64>(start, 8)?, 32),
        _ => return None,
    };
    let data = start.get(header..start.len().min(size as usize))?;
    let head = match read::<u16>(start, 6)? {
        0 => {
            let mut head = Vec::new();
            let mut decoder = flate2::read::ZlibDecoder::new(data).take(LIST_SIZE as u64);
            decoder.read_to_end(&mut head).ok()?;
            head
        }
        1 => first_zstd_block(data)?,
        _ => return None,
    };
    Some((plain(&head)?.0, size))
}

/// A streaming decoder holds back a whole window, which here is the whole bundle. Marking the first
/// block as the last makes it stop there.
fn first_zstd_block(frame: &[u8]) -> Option<Vec<u8>> {
    let descriptor = usize::from(*frame.get(4)?);
    let single_segment = descriptor >> 5 & 1;
    let content_size = [single_segment, 2, 4, 8][descriptor >> 6];
    let block = 5 + (1 - single_segment) + [0, 1, 2, 4][descriptor & 3] + content_size;
    // A header of our own: no content size, no checksum, and a window of one block (128 KiB).
    let mut cut = [&frame[..4], &[0, 7 << 3], frame.get(block..)?].concat();
    *cut.get_mut(6)? |= 1;
    let mut head = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(&cut[..]).ok()?;
    decoder.take(LIST_SIZE as u64).read_to_end(&mut head).ok()?;
    Some(head)
}

/// `gfx90a` in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn processor(target: &str) -> Option<&str> {
    let (_, rest) = target.split_once("-amdhsa-")?;
    let start = rest.find("gfx").or_else(|| rest.find("amdgcnspirv"))?;
    rest[start..].split(':').next()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::super::damage;
    use super::*;

    fn bundle(processor: &str, code_size: u64) -> Vec<u8> {
        let device = format!("hipv4-amdgcn-amd-amdhsa--{processor}");
        let mut bytes = [MAGIC, &2u64.to_le_bytes()].concat();
        for (name, size) in [("host-x86_64-unknown-linux", 0), (&device, code_size)] {
            bytes.extend(
                [256, size, name.len() as u64]
                    .map(u64::to_le_bytes)
                    .concat(),
            );
            bytes.extend(name.as_bytes());
        }
        bytes.resize(256 + code_size as usize, 7);
        bytes
    }

    fn zstd_bundle(processor: &str, code_size: u64) -> Vec<u8> {
        let data = compress_to_vec(&bundle(processor, code_size)[..], CompressionLevel::Fastest);
        let size = (32 + data.len() as u64).to_le_bytes();
        [COMPRESSED_MAGIC, &[3, 0, 1, 0], &size, &[0; 16], &data].concat()
    }

    #[test]
    fn plain_and_compressed_bundles_name_their_processors() {
        let code = parse(
            &[
                bundle("gfx90a:xnack-", 9),
                vec![0; 5000],
                zstd_bundle("gfx942", 300_000),
            ]
            .concat(),
        );
        let images: Vec<_> = code.images().iter().map(ToString::to_string).collect();
        assert_eq!(images, ["gfx90a", "gfx942"]);
        assert!(!code.is_partial);
    }

    proptest! {
        #![proptest_config(damage::config())]

        #[test]
        fn damaged_input_ends_without_inventing_units(
            bytes in damage::of([bundle("gfx90a", 9), zstd_bundle("gfx942", 9)].concat())
        ) {
            prop_assert!(parse(&bytes).units.iter().map(|units| units.count).sum::<usize>() <= 2);
        }
    }
}
