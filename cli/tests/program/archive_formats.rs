//! Archives at the limits of their formats. A sound one is read or is unsupported, and only a broken
//! one is called bad.

use std::fs;
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use pagesum::cluster::{
    ErrorKind, Observer, Outcome, Report, VerifyOptions, verify, verify_archive,
};
use tar::EntryType;

use crate::fixture::{Fixture, gzip};
use crate::program::ran;

#[derive(Debug, PartialEq)]
enum Verdict {
    /// With the number of pages.
    Sound(u64),
    Unsupported,
    Bad,
}

fn verdict_of(report: &Report) -> Verdict {
    let has = |kind| report.errors.iter().any(|error| error.kind() == kind);
    match report.outcome() {
        Outcome::Sound => Verdict::Sound(report.pages),
        Outcome::Damaged => Verdict::Bad,
        _ if has(ErrorKind::BadBackup) => Verdict::Bad,
        _ if has(ErrorKind::Unsupported) => Verdict::Unsupported,
        _ => panic!("{report:?}"),
    }
}

fn verdict(archive: &[u8]) -> Verdict {
    verdict_of(&verify_archive(archive, "-", &VerifyOptions::default()))
}

#[track_caller]
fn assert_unsupported(archive: &[u8], words: &str) {
    let report = verify_archive(archive, "-", &VerifyOptions::default());
    assert_eq!(verdict_of(&report), Verdict::Unsupported, "{words}: {:?}", report.errors);
    assert!(report.errors[0].message().contains(words), "{words}: {:?}", report.errors);
}

/// An entry whose header claims `len` bytes.
fn entry(kind: EntryType, name: &str, len: u64, data: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(len);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), data].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn pax(records: &[(&str, &str)]) -> Vec<u8> {
    let record = |(key, value): &(&str, &str)| {
        format!("{:08} {key}={value}\n", key.len() + value.len() + 11)
    };
    let data: String = records.iter().map(record).collect();
    entry(EntryType::XHeader, "pax", data.len() as u64, data.as_bytes())
}

#[test]
fn the_limits_of_the_tar_reader_are_not_damage() {
    let tar = Fixture::new().tar();
    let file = entry(EntryType::Regular, "x.log", 0, b"");
    let with_pax = |records| [pax(records), file.clone()].concat();
    let cases = [
        (entry(EntryType::Regular, "x.log", 1 << 60, b""), "an entry of"),
        (entry(EntryType::GNULongName, "x", 1 << 30, b""), "an extended header of"),
        (entry(EntryType::XHeader, "x", 1 << 30, b""), "an extended header of"),
        (entry(EntryType::GNUSparse, "x", 0, b""), "sparse file in an unknown format"),
        (entry(EntryType::new(b'M'), "x", 0, b""), "multi-volume"),
        (entry(EntryType::new(b'V'), "Monday Volume 2", 0, b""), "multi-volume"),
        ([pax(&[("path", &"x".repeat(5000))]), file.clone()].concat(), "a name of"),
        (with_pax(&[("GNU.sparse.major", "2")]), "sparse file in an unknown format"),
        (with_pax(&[("GNU.sparse.size", "9000000000000000")]), "an entry of"),
        (tar.clone(), "several tars"),
        (vec![b'?'; 600], "unknown format"),
    ];
    for (start, words) in cases {
        assert_unsupported(&[&start[..], &tar].concat(), words);
    }

    let mut unknown = gzip(&[b'?'; 600]);
    assert_unsupported(&unknown, "unknown format");
    *unknown.last_mut().unwrap() ^= 1;
    assert_eq!(verdict(&unknown), Verdict::Bad);
}

#[test]
fn a_flipped_bit_in_the_first_header_is_not_another_format() {
    let mut tar = Fixture::with_sizes(1024, 8).tar();
    for at in [0, 100, 124, 136, 148, 150, 156, 257, 261, 511] {
        tar[at] ^= 0x40;
        assert_eq!(verdict(&tar), Verdict::Bad, "byte {at}");
        tar[at] ^= 0x40;
    }
}

#[test]
fn unusual_headers_are_read() {
    let it = Fixture::new();
    let (tar, page) = (it.tar(), it.page(0));
    let relation = entry(EntryType::Regular, "cut-short", 8192, &page);
    let attribute_first = pax(&[("SCHILY.xattr.user.x", "a\n\nb"), ("path", "base/5/300")]);
    assert_eq!(verdict(&[attribute_first, relation, tar.clone()].concat()), Verdict::Sound(15));

    let mut signed = entry(EntryType::Regular, "ü.log", 0, b"");
    let sum = tar::Header::from_byte_slice(&signed).cksum().unwrap() - 2 * 256;
    signed[148..156].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
    for start in [signed, entry(EntryType::Directory, "base", 4096, b"")] {
        assert_eq!(verdict(&[start, tar.clone()].concat()), Verdict::Sound(14));
    }
}

#[test]
fn any_blocking_factor_ends_a_tar() {
    let tar = Fixture::with_sizes(1024, 8).tar();
    for factor in [1, 21, 100, 126, 200, 1001, 2048, 5000] {
        let mut padded = tar.clone();
        padded.resize(tar.len().next_multiple_of(512 * factor), 0);
        assert_eq!(verdict(&padded), Verdict::Sound(14), "{factor}");
    }
    assert_unsupported(&[tar, vec![0; 20_001]].concat(), "far more zeros");
}

#[test]
fn the_limits_of_the_decoders_are_not_damage() {
    let tar = Fixture::with_sizes(1024, 8).tar();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(&tar).unwrap();
    let mut zstd = encoder.finish().unwrap();
    // For content of unknown length, the byte after the flags gives the size of the window.
    zstd[5] = (30 - 10) << 3;
    assert_eq!(verdict(&zstd), Verdict::Sound(14));
    zstd[5] = (32 - 10) << 3;
    assert_unsupported(&zstd, "too much memory");
    zstd[4] |= 8;
    assert_unsupported(&zstd, "unknown feature of zstd");

    let mut named = gzip(&tar);
    named[3] |= 8;
    named.splice(10..10, [b'x'; 70_000].into_iter().chain([0]));
    assert_unsupported(&named, "name or comment");

    // The header of an xz stream, and that of a block with the filter 0x40.
    let with_crc = |bytes: &[u8]| {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        [bytes, &crc.sum().to_le_bytes()].concat()
    };
    let xz = |check, block: [u8; 8]| {
        [&b"\xfd7zXZ\0"[..], &with_crc(&[0, check]), &with_crc(&block), &[0; 600]].concat()
    };
    assert_unsupported(&xz(1, [2, 0, 0x40, 0, 0, 0, 0, 0]), "unknown feature of xz");
    assert_unsupported(&xz(2, [2, 0, 0x21, 1, 0, 0, 0, 0]), "unknown feature of xz");
    assert_unsupported(&xz(1, [2, 0, 0x21, 1, 40, 0, 0, 0]), "too much memory");
}

#[test]
fn lz4_frames_of_every_kind_are_read_and_their_checksums_verified() {
    let it = Fixture::with_sizes(8192, 100);
    it.relation("base/5/300", 30);
    let tar = it.tar();
    for seed in 0..32 {
        let (mut random, has) = (Rng::with_seed(seed), |bit: u32| seed >> bit & 1 == 1);
        let info = FrameInfo::new()
            .block_mode(if has(0) { BlockMode::Linked } else { BlockMode::Independent })
            .block_size(if has(1) { BlockSize::Max64KB } else { BlockSize::Max256KB })
            .content_size(has(2).then_some(tar.len() as u64))
            .block_checksums(has(3))
            .content_checksum(has(4));
        let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
        for piece in tar.chunks(1 << random.u32(9..19)) {
            encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
        }
        let mut frame = encoder.finish().unwrap();
        assert_eq!(verdict(&frame), Verdict::Sound(44), "seed {seed}");
        // The last checksum, or else that of the header.
        let at = match () {
            () if has(4) => frame.len() - 1,
            () if has(3) => frame.len() - 5,
            () => 6,
        };
        frame[at] ^= 1;
        assert_eq!(verdict(&frame), Verdict::Bad, "seed {seed}");
    }
}

#[test]
fn a_cancel_ends_the_job_that_decompresses_too() {
    struct CancelAfter(AtomicU64);

    impl Observer for CancelAfter {
        fn advance(&self, bytes: u64) {
            let _ = self.0.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(bytes)));
        }

        fn is_cancelled(&self) -> bool {
            self.0.load(Relaxed) == 0
        }
    }

    let it = Fixture::with_sizes(8192, 2000);
    it.relation("base/5/300", 1500);
    let mut encoder = FrameEncoder::new(Vec::new());
    encoder.write_all(&it.tar()).unwrap();
    let archive = encoder.finish().unwrap();
    for eighths in 1..6 {
        let observer = CancelAfter((archive.len() as u64 * eighths / 8).into());
        let options = VerifyOptions::default().jobs(2.try_into().unwrap());
        let report = verify_archive(&archive[..], "-", &options.observer(Arc::new(observer)));
        assert_eq!(report.outcome(), Outcome::Incomplete);
    }
}

/// One choice from each list. The choices in a list are separated by `|`.
fn options(random: &mut Rng, lists: &[&str]) -> String {
    let pick = |list: &&str| random.choice(list.split('|').collect::<Vec<_>>()).unwrap().to_owned();
    lists.iter().map(pick).collect::<Vec<_>>().join(" ")
}

fn random_writer(random: &mut Rng) -> String {
    let formats = "-H gnu|-H oldgnu -S|-H ustar|-H v7|-H pax|-H pax -S --xattrs|-V Monday|-S";
    let tar = options(random, &["tar -c", formats, "data|-C data ."]);
    let factor = [1, 20, 100, 200, random.u32(1..5000)][random.usize(..5)];
    let compressor: &[&str] = match random.u8(..8) {
        0 => &["cat|gzip -1|gzip --rsyncable|bzip2 -1"],
        1 => &["lz4 -l|pzstd -q"],
        2 | 3 => {
            &["lz4", "-1|-5|--fast=9", "-B4|-B5|-B7|-B1000", "|-BD", "|-BX", "|--no-frame-crc"]
        }
        4 | 5 => {
            &["zstd", "-1|-7|--fast=5", "|--long|--long=28|--long=30|--long=31", "|--no-check"]
        }
        _ => &[
            "xz",
            "-T1|-T2 --block-size=200KiB",
            "-Cnone|-Ccrc32|-Ccrc64|-Csha256",
            "|--x86|--delta=dist=4|--arm64|--delta --powerpc",
            "--lzma2=preset=0|--lzma2=preset=0,lc=0,lp=4|--lzma2=preset=0,dict=128MiB",
        ],
    };
    let compressor = options(random, compressor);
    match random.u8(..4) {
        0 => format!("{tar} -b {factor} | split -b 700000 --filter '{compressor}'"),
        _ => format!("{tar} -b {factor} | {compressor}"),
    }
}

/// The output of a shell command, and the verdict on it both as a file and as a pipe.
fn written_by(it: &Fixture, writer: &str) -> (Vec<u8>, Verdict) {
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-ec", &format!("({writer}) >x")]).current_dir(it.root());
    ran(&mut shell).exits(0);
    let path = it.root().join("x");
    let (bytes, report) =
        (fs::read(&path).unwrap(), verify([path], &VerifyOptions::default()).unwrap());
    assert_eq!(verdict(&bytes), verdict_of(&report), "{writer}");
    (bytes, verdict_of(&report))
}

#[test]
#[ignore = "needs GNU tar and the compressors: run ci/server-tests"]
fn the_real_tools_are_read_with_any_options() {
    let it = Fixture::with_sizes(8192, 200);
    let pages = (0..100).map(|block| if block % 3 == 0 { it.page(block) } else { vec![0; 8192] });
    it.write("base/5/300", &pages.collect::<Vec<_>>().concat());
    let fixed = [
        "fallocate --dig-holes data/base/5/300; tar -cS data",
        "tar -c data | split -b 300000 --filter 'xz -0; head -c 8 /dev/zero'",
        "tar -c data | xz --lzma2=preset=0,dict=1536MiB",
        "tar -c -b 65536 data",
        "tar -cMV Monday -L 9000 -f whole data; cat whole",
    ];
    let generated = (0..100).map(|seed| random_writer(&mut Rng::with_seed(seed)));
    for writer in fixed.map(String::from).into_iter().chain(generated) {
        let (bytes, found) = written_by(&it, &writer);
        assert_eq!(found, Verdict::Sound(114), "{writer}");
        let end = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        if !writer.contains("-cM") {
            assert_eq!(verdict(&bytes[..end / 3]), Verdict::Bad, "{writer}, cut");
        }
    }
}

#[test]
#[ignore = "needs GNU tar and the compressors: run ci/server-tests"]
fn what_the_real_tools_write_and_we_cannot_read_is_unsupported() {
    let it = Fixture::new();
    let volumes = |flags, number| {
        format!("tar -cM {flags} -L 80 -f v1 -f v2 -f v3 data </dev/null; cat v{number}")
    };
    let writers = [
        "tar -c data >plain; head -c 9000 plain >words; lz4 -D words <plain".to_owned(),
        "zstd -q --train -B1024 --maxdict 4096 plain -o trained; zstd -D trained <plain".to_owned(),
        volumes("", 2),
        volumes("-H pax", 2),
        volumes("-V Monday", 1),
        volumes("-V Monday", 2),
        volumes("-H pax -V Monday", 1),
        volumes("-V Monday", 1) + " | gzip",
        "tar -c data/global; tar -c data/base".to_owned(),
    ];
    for writer in writers {
        assert_eq!(written_by(&it, &writer).1, Verdict::Unsupported, "{writer}");
    }
}
