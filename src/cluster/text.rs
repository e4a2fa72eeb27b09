//! File names as harmless text.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

/// A file name or path as one line of text that cannot steer a terminal.
///
/// A name that holds control characters or bytes that are not UTF-8 has them written as `\xNN`,
/// and its backslashes doubled, as has a name that holds `\x` itself. Any other name comes back as
/// it is. So no two names print alike.
///
/// Needs the feature `cluster`.
///
/// ```
/// assert_eq!(pagesum::cluster::printable("a\nb"), r"a\x0ab");
/// ```
pub fn printable(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref();
    let is_plain = |text: &&str| !text.contains(is_harmful) && !text.contains(r"\x");
    if let Some(text) = name.to_str().filter(is_plain) {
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

/// A message made harmless. The names that it quotes are printable already, and stay as they are.
pub(crate) fn one_line(message: &str) -> String {
    let mut text = String::new();
    for character in message.chars() {
        match is_harmful(character) {
            true => push_escaped(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes()),
            false => text.push(character),
        }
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
