//! `pagesum audit`, on programs of a few instructions. `ci/audit-tests` has real ones.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::interface::assert_fields;
use crate::program::{pagesum, ran, run};

/// The checksum's step in a loop: on one word, and on ymm registers.
const SCALAR: &[u8] =
    b"\x33\x07\x69\xd0\x93\x01\x00\x01\xc1\xe8\x11\x31\xd0\x48\x83\xc7\x04\x48\x39\xf7\x75\xea\xc3";
const AVX2: &[u8] =
    b"\xb8\x93\x01\x00\x01\xc5\xf9\x6e\xd0\xc4\xe2\x7d\x58\xd2\xc5\xfd\xef\x07\xc4\xe2\x7d\x40\xca\
    \xc5\xfd\x72\xd0\x11\xc5\xfd\xef\xc1\x48\x83\xc7\x20\x48\x39\xf7\x75\xe5\xc3";

/// An x86-64 program with no sections, whose one segment is this code, and any strings after it.
fn program(directory: &TempDir, name: &str, code: &[u8]) -> PathBuf {
    let header = [0x0001_0102_464C_457F, 0, 0x0001_003E_0002, 0, 64, 0, 0x0038_0040 << 32, 1];
    let size = code.len().max(64);
    let segment = [0x5_0000_0001, 120, 0x1000, 0x1000, size as u64, size as u64, 8];
    let mut bytes: Vec<_> = header.into_iter().chain(segment).flat_map(u64::to_le_bytes).collect();
    bytes.extend(code);
    bytes.resize(120 + size, 0xCC);
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn the_exit_code_is_the_verdict() {
    let directory = TempDir::new().unwrap();
    let [slow, fast, none] = [("slow", SCALAR), ("fast", AVX2), ("none", b"\xc3")]
        .map(|(name, code)| program(&directory, name, code));
    let missing = directory.path().join("a\nb");
    run("audit", &fast).exits(0).says("page_checksum: 256 bits, AVX2, not unrolled");
    run("audit --require 256", &fast).exits(0);
    run("audit --require 512", &fast).exits(1).says("FAILS");
    run("audit", &slow).exits(1).says("build it with: -O2 -funroll-loops -ftree-vectorize");
    run("audit", &none).exits(2).says("neither of PostgreSQL's loops");
    run("audit --symbol main", &fast).exits(2).says("no loop was found for main");
    run("audit", "/dev/zero").exits(2).says("neither an ELF file");
    ran(pagesum("audit").args([&fast, &none])).exits(0).says("none: no loop found");
    ran(pagesum("audit").args([&fast, &missing])).exits(2).says(r"a\x0ab: cannot be read");
    ran(pagesum("audit").args([&missing, &slow])).exits(1);
    ran(pagesum("audit --against").args([&slow, &fast])).exits(0);
    ran(pagesum("audit --against").args([&fast, &slow])).exits(1).says("from 256 bits to scalar");
    ran(pagesum("audit --against").args([&fast, &none])).exits(2);
    ran(pagesum("audit --against").args([&missing, &fast])).exits(2);
}

#[test]
fn flags_that_the_build_records_are_not_prescribed() {
    let directory = TempDir::new().unwrap();
    let audit = |cflags: &str| {
        let record = format!("\0-Wall -fno-strict-aliasing -fwrapv {cflags}\0");
        run("audit", program(&directory, "server", &[SCALAR, record.as_bytes()].concat())).exits(1)
    };
    audit("-ftree-vectorize -O2").says("no flags to add: the build's CFLAGS already turn on");
    audit("-O3").says("no flags to add: the build's CFLAGS already turn on");
    audit("-O2 -fsanitize=address").says("no flags to add: the build has -fsanitize=address");
    audit("-O2 -ftree-vectorize -Os").says("build it with: -O2 -funroll-loops\n");
    audit("-O2 -fno-tree-vectorize").says("build it with: -funroll-loops -ftree-vectorize\n");
    if cfg!(target_arch = "x86_64") {
        audit("-O1").says("estimate: this loop alone");
    }
}

/// These lists only ever grow.
#[test]
fn every_field_stays() {
    const VARIANT: &str = "vector_bits instruction_set unroll function address";
    let directory = TempDir::new().unwrap();
    let (slow, fast) = (program(&directory, "slow", SCALAR), program(&directory, "fast", AVX2));
    let files = [fast, slow, program(&directory, "none", b"\xc3"), directory.path().into()];
    let report = ran(pagesum("audit --json --against").args(files)).exits(1).json();
    assert_fields(&report, &["exit_code loops compared regressions not_compared errors"]);
    let found = &report["loops"][0];
    assert_fields(
        found,
        &[
            VARIANT,
            "path member name passes architecture variants flags flags_for_this_processor estimated_gain",
            "caveat",
        ],
    );
    assert!(found["name"] == "page_checksum" && found["vector_bits"] == 0);
    assert_fields(&found["variants"][0], &[VARIANT]);
    assert_fields(&report["regressions"][0], &["path name old_vector_bits vector_bits"]);
    assert_fields(&report["not_compared"][0], &["path name"]);
    assert_fields(&report["errors"][0], &["path message"]);
}
