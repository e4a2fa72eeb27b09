//! Converts the names in a database's catalogs from its encoding to Unicode.
//!
//! A conversion must give the characters that the server would give. Where that is not certain,
//! there is no result, and the caller falls back on the bytes.

use std::borrow::Cow;

/// The server's number for an encoding, as `pg_database` stores it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Encoding(pub u32);

impl Encoding {
    const SQL_ASCII: Self = Self(0);
    pub const UTF8: Self = Self(6);

    pub fn decode(self, name: &[u8]) -> Option<Cow<'_, str>> {
        // Every server encoding contains ASCII. SQL_ASCII stores whatever the client has sent.
        match name.is_ascii() || matches!(self, Self::SQL_ASCII | Self::UTF8) {
            true => str::from_utf8(name).ok().map(Cow::Borrowed),
            false => self.convert(name),
        }
    }

    #[cfg(not(feature = "deep"))]
    fn convert(self, _: &[u8]) -> Option<Cow<'_, str>> {
        None
    }

    #[cfg(feature = "deep")]
    fn convert(self, name: &[u8]) -> Option<Cow<'_, str>> {
        use encoding_rs as web;
        // The web's encoding, and the characters for which the server has others.
        let (encoding, disputed) = match self.0 {
            1 => (web::EUC_JP, ""),
            2 => (web::GBK, "·—"),
            3 => (web::EUC_KR, ""),
            8 | 24 => (web::WINDOWS_1252, ""),
            9 => (web::ISO_8859_2, ""),
            10 => (web::ISO_8859_3, ""),
            11 => (web::ISO_8859_4, ""),
            12 | 31 => (web::WINDOWS_1254, ""),
            13 => (web::ISO_8859_10, ""),
            14 => (web::ISO_8859_13, ""),
            15 => (web::ISO_8859_14, ""),
            16 => (web::ISO_8859_15, ""),
            17 => (web::ISO_8859_16, ""),
            18 => (web::WINDOWS_1256, ""),
            19 => (web::WINDOWS_1258, ""),
            20 => (web::IBM866, ""),
            21 => (web::WINDOWS_874, ""),
            22 => (web::KOI8_R, ""),
            23 => (web::WINDOWS_1251, ""),
            25 => (web::ISO_8859_5, ""),
            26 => (web::ISO_8859_6, ""),
            27 => (web::ISO_8859_7, ""),
            28 => (web::ISO_8859_8, ""),
            29 => (web::WINDOWS_1250, ""),
            30 => (web::WINDOWS_1253, ""),
            32 => (web::WINDOWS_1255, ""),
            33 => (web::WINDOWS_1257, ""),
            34 => (web::KOI8_U, "ўЎ"),
            // EUC_TW, EUC_JIS_2004 and MULE_INTERNAL.
            _ => return None,
        };
        // LATIN1 and LATIN5 have control characters where Windows has letters.
        if matches!(self.0, 8 | 12) && name.iter().any(|byte| (0x80..0xa0).contains(byte)) {
            return None;
        }
        let text = encoding.decode_without_bom_handling_and_without_replacement(name)?;
        // The web fills the gaps of an encoding with control and private characters.
        let is_filler = |it| matches!(it, '\u{80}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}');
        // EUC_JP has two codes for some characters, and the text would find only one of them.
        let is_reversible = encoding.encode(&text).0 == name;
        (is_reversible && !text.contains(|it| is_filler(it) || disputed.contains(it)))
            .then_some(text)
    }
}

/// Whether two names could be the same one in two encodings, as they differ only outside ASCII.
pub(super) fn may_be_equal(a: &[u8], b: &[u8]) -> bool {
    let outline = |name: &[u8]| {
        let mut outline: Vec<_> = name.iter().map(|&byte| byte.min(0x80)).collect();
        outline.dedup_by(|a, b| *a == 0x80 && *b == 0x80);
        outline
    };
    outline(a) == outline(b)
}
