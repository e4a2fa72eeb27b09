//! Objects written here from a few instructions. `ci/audit-tests` has what real compilers build.

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};
use pagesum_audit::{Binary, Error, InstructionSet};

/// `1: xor eax, [rdi]; imul edx, eax, PRIME; shr eax, 17; xor eax, edx; add rdi, 4; cmp; jne 1b; ret`
const SCALAR: &str = "330769d093010001c1e81131d04883c7044839f775eac3";
/// The same on ymm registers, with the prime broadcast first.
const AVX2: &str =
    "b893010001c5f96ed0c4e27d58d2c5fdef07c4e27d40cac5fd72d011c5fdefc14883c7204839f775e5c3";
const NEON: &str =
    "623280520220a072420c044e0104c13c001c216e019ca24e00042f6f001c216e1f0001eb41ffff54c0035fd6";

fn object_of(architecture: Architecture, functions: &[(&str, &str)]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    let text = object.section_id(StandardSection::Text);
    for (name, hex) in functions {
        let bytes =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        let code: Vec<_> = bytes.collect();
        let value = object.append_section_data(text, &code, 16);
        object.add_symbol(Symbol {
            name: name.as_bytes().into(),
            value,
            size: code.len() as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }
    object.write().unwrap()
}

fn archive_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        archive.extend(format!("{:<48}{:<10}`\n", format!("{name}/"), bytes.len()).bytes());
        archive.extend(*bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

#[test]
fn each_copy_has_its_own_width() {
    let x86 = object_of(Architecture::X86_64, &[("slow", SCALAR), ("fast", AVX2)]);
    let arm = object_of(Architecture::Aarch64, &[("neon", NEON)]);
    let archive = archive_of(&[("x86.o", &x86), ("notes", b"text"), ("arm.o", &arm)]);
    let findings = Binary::parse(&archive).unwrap().postgres_loops();
    let found: Vec<_> = (findings.loops.iter())
        .map(|it| (it.member.as_deref().unwrap(), it.vector_bits(), it.widest().instruction_set))
        .collect();
    let expected = [
        ("x86.o", 256, InstructionSet::Avx2),
        ("x86.o", 0, InstructionSet::Scalar),
        ("arm.o", 128, InstructionSet::Neon),
    ];
    assert_eq!(found, expected);
    assert!(findings.loops[1].advice().flags.contains(&"-ftree-vectorize"));
    assert_eq!(findings.loops[2].advice().flags, ["-O2", "-funroll-loops", "-ftree-vectorize"]);
    assert!(matches!(&findings.unchecked[..], [only] if only.contains("notes")));
}

#[test]
fn a_loop_that_should_be_there_and_is_not_found_is_unchecked() {
    let other_prime = SCALAR.replace("93010001", "95010001");
    let object = object_of(
        Architecture::X86_64,
        &[("pg_checksum_page", &other_prime), ("numeric_mul", "c3")],
    );
    let findings = Binary::parse(&object).unwrap().postgres_loops();
    assert!(findings.loops.is_empty() && findings.unchecked.len() == 2, "{findings:?}");
}

#[test]
fn what_cannot_be_audited_is_named() {
    let refusal = |bytes: &[u8]| Binary::parse(bytes).err().unwrap();
    assert_eq!(refusal(b""), Error::NotElf);
    assert_eq!(refusal(b"#!/bin/sh\n"), Error::NotElf);
    assert_eq!(refusal(b"!<thin>\n"), Error::ThinArchive);
    assert_eq!(refusal(&archive_of(&[("a.o", b"BC\xC0\xDE")])), Error::IntermediateCode);
    assert_eq!(
        refusal(&object_of(Architecture::Riscv64, &[])),
        Error::Architecture("RISC-V".into())
    );
    assert_eq!(
        refusal(&object_of(Architecture::I386, &[])),
        Error::Architecture("32-bit x86".into())
    );
}

#[test]
fn a_cut_file_is_refused() {
    let object = object_of(Architecture::X86_64, &[("fast", AVX2)]);
    for whole in [archive_of(&[("fast.o", &object)]), object] {
        for len in 9..whole.len() {
            assert!(
                matches!(Binary::parse(&whole[..len]), Err(Error::Malformed(_))),
                "{len} bytes"
            );
        }
    }
}

#[test]
fn damage_causes_no_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let objects = [
        object_of(Architecture::X86_64, &[("mul_var", SCALAR), ("numeric_mul", AVX2)]),
        object_of(Architecture::Aarch64, &[("mul_var", NEON)]),
    ];
    let mut still_found = 0;
    for whole in objects.iter().cycle().take(2000) {
        let mut bytes = whole.clone();
        for _ in 0..rng.usize(1..6) {
            bytes[rng.usize(..whole.len())] = [0, 0xFF, rng.u8(..)][rng.usize(..3)];
        }
        if let Ok(binary) = Binary::parse(&bytes) {
            still_found += binary.postgres_loops().loops.len();
            assert!(binary.compare(&binary, &[]).unwrap().regressions.is_empty());
        }
    }
    assert!(still_found > 100);
}
