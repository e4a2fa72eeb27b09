//! Where each version of `pg_control` keeps the fields that we use.

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Format {
    pub version: u32,
    pub major: u32,
    /// Of 64-bit fields, on the machine that wrote it. Only 32-bit x86 has 4.
    pub alignment: usize,
    pub time_at: usize,
    pub page_size_at: usize,
    pub checksums_at: usize,
    pub crc_at: usize,
    /// Whether the layout has been held against a real server or its headers.
    pub writable: bool,
}

const PG12: Format = Format {
    version: 1201,
    major: 12,
    alignment: 8,
    time_at: 24,
    page_size_at: 216,
    checksums_at: 252,
    crc_at: 288,
    writable: true,
};
const PG12_X86: Format =
    Format { alignment: 4, time_at: 20, page_size_at: 196, checksums_at: 232, crc_at: 268, ..PG12 };
const PG17_X86: Format = Format {
    version: 1700,
    major: 17,
    page_size_at: 200,
    checksums_at: 236,
    crc_at: 272,
    ..PG12_X86
};

/// Of two with one version, the CRC tells which a file has.
pub(super) static FORMATS: [Format; 9] = [
    PG12,
    Format { version: 1300, major: 13, ..PG12 },
    Format { version: 1700, major: 17, ..PG12 },
    Format { version: 1800, major: 18, crc_at: 292, ..PG12 },
    Format {
        version: 1905,
        major: 19,
        page_size_at: 224,
        checksums_at: 268,
        crc_at: 308,
        writable: false,
        ..PG12
    },
    PG12_X86,
    Format { version: 1300, major: 13, ..PG12_X86 },
    PG17_X86,
    Format { version: 1800, major: 18, crc_at: 276, ..PG17_X86 },
];
