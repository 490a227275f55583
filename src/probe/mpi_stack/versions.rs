//! Version numbers that stand as strings of their own among a library's constants.

use crate::facts::Version;
use crate::probe::elf::ElfFile;

/// Each with the constants before it, without their padding.
pub fn in_constants(file: &ElfFile) -> impl Iterator<Item = (Version, &[u8])> {
    let bytes = file.constants();
    memchr::memchr_iter(b'.', bytes).filter_map(move |dot| {
        let major = bytes[..dot]
            .iter()
            .rev()
            .take(5)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let start = dot - major;
        // A table of numbers may end right before it, in any byte.
        let stands_alone = bytes[..start]
            .last()
            .is_none_or(|byte| !b"0123456789._-%:/".contains(byte));
        if major == 0 || !stands_alone || !bytes.get(dot + 1)?.is_ascii_digit() {
            return None;
        }
        let length = bytes[start..].iter().take(16).position(|&byte| byte == 0)?;
        let text = str::from_utf8(&bytes[start..start + length]).ok()?;
        let is_version = text
            .bytes()
            .all(|byte| byte == b'.' || byte.is_ascii_alphanumeric())
            && text.matches('.').count() < 3;
        let padding = bytes[..start]
            .iter()
            .rev()
            .take(64)
            .take_while(|&&byte| byte == 0)
            .count();
        Some((
            Version::parse(text).filter(|_| is_version)?,
            &bytes[..start - padding],
        ))
    })
}

/// The first one with three parts.
pub fn release(file: &ElfFile) -> Option<Version> {
    let releases =
        in_constants(file).filter(|(version, _)| version.to_string().matches('.').count() == 2);
    let ends_sentence = |before: &[u8]| before.ends_with(b" ") || before.ends_with(b" v");
    releases
        .filter(|(_, before)| !ends_sentence(before))
        .map(|(version, _)| version)
        .next()
}

pub fn ends_in_year(text: &[u8]) -> bool {
    matches!(text, [.., b' ', b'2', b'0', tens, ones] if tens.is_ascii_digit() && ones.is_ascii_digit())
}
