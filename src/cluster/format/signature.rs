//! Knows other tools' backups by sight, so that an error can say what they are.

/// What a file is, by its first bytes.
pub(crate) fn of_content(start: &[u8]) -> Option<&'static str> {
    const DUMP: &str = "a logical dump, which holds no pages";
    const ENCRYPTED: &str = "an encrypted file; decrypt it first";
    const OTHER_ARCHIVE: &str = "a kind of archive that is not read (zip, 7z or cpio); unpack it";
    const OTHER_COMPRESSION: &str =
        "compressed in a way that is not read (lzop, lzip or compress); pipe it in decompressed";
    const SIGNATURES: [(&[u8], &str); 14] = [
        (b"PGDMP", DUMP),
        (b"--\n-- PostgreSQL database", DUMP),
        (b"Salted__", ENCRYPTED),
        (b"age-encryption.org/", ENCRYPTED),
        (b"-----BEGIN PGP", ENCRYPTED),
        (b"\x8c\x0d\x04", ENCRYPTED),
        (b"\x85\x01", ENCRYPTED),
        (b"\x85\x02", ENCRYPTED),
        (b"PK\x03\x04", OTHER_ARCHIVE),
        (b"7z\xbc\xaf\x27\x1c", OTHER_ARCHIVE),
        (b"07070", OTHER_ARCHIVE),
        (b"\x89LZO", OTHER_COMPRESSION),
        (b"LZIP", OTHER_COMPRESSION),
        (b"\x1f\x9d", OTHER_COMPRESSION),
    ];
    SIGNATURES.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, what)| what)
}

/// What a directory or an archive is, by a name in it.
pub(crate) fn of_name(name: &[u8]) -> Option<&'static str> {
    Some(match name {
        b"backup.manifest" | b"backup.info.copy" | b"archive.info" => {
            "a part of a pgBackRest repository; give `pagesum verify` the repository as its only path"
        }
        b"backup.control" | b"backup_content.control" | b"pg_probackup.conf" => {
            "a pg_probackup catalog, which is not read; restore a backup, and check that"
        }
        b"basebackups_005" | b"tar_partitions" => {
            "a WAL-G storage; give the tar_partitions directory of a full backup, or restore one"
        }
        b"toc.dat" => "a logical dump, which holds no pages",
        _ => return None,
    })
}
