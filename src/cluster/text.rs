//! File names as harmless text.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

/// A file name or path as one line of text that cannot steer a terminal.
///
/// A name that holds control characters or bytes that are not UTF-8 has them written as `\xNN`,
/// and its backslashes doubled. Any other name comes back as it is.
///
/// Needs the feature `cluster`.
///
/// ```
/// assert_eq!(pagesum::cluster::printable("a\nb"), r"a\x0ab");
/// ```
pub fn printable(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref();
    if let Some(text) = name.to_str().filter(|text| !text.chars().any(is_harmful)) {
        return text.to_owned();
    }
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\\' => text.push_str(r"\\"),
                _ if is_harmful(character) => {
                    push_escaped(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
                }
                _ => text.push(character),
            }
        }
        push_escaped(&mut text, chunk.invalid());
    }
    text
}

/// Controls, line separators, and the marks that reverse the direction of text.
fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn push_escaped(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, r"\x{byte:02x}");
    }
}
