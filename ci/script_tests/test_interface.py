"""Plants changes in a small crate and in the C interface, and lists both with the real tools."""

import shutil

import pytest

from lib import breaks, c_interface, project, rust_interface

MANIFEST = """[workspace]
[package]
name = "pagesum-trial"
edition = "2024"
[features]
deep = []
"""
SOURCE = """
pub mod page {
    pub use crate::private::{Header, Open, Reader, Verdict};
    pub struct Page<'a> { bytes: &'a [u8] }
    impl<'a> Page<'a> {
        pub const fn new(bytes: &'a [u8]) -> Self { Self { bytes } }
        pub fn verify(&self, block: u32) -> Verdict { Verdict::Valid }
        #[cfg(feature = "deep")]
        pub fn name(&self) -> String { String::new() }
    }
}
mod private {
    #[derive(Clone)]
    pub enum Verdict { Valid, Bad { stored: u16 } }
    #[non_exhaustive]
    pub enum Open { One }
    pub struct Header { pub lower: u16 }
    pub trait Reader { fn read(&self); }
}
"""
# What is replaced, by what, and the names that the changelog must then give.
BREAKS = [
    ("block: u32", "block: u64", ["Page::verify"]),
    ("pub const fn new", "pub fn new", ["Page::new"]),
    ("pub fn name", "fn name", ["Page::name"]),
    ("lower: u16", "lower: u32", ["Header::lower"]),
    ("lower: u16", "lower: u16, pub upper: u16", ["Header"]),
    ("lower: u16", "lower: u16, upper: u16", ["Header"]),
    ("Valid, Bad", "Valid, New, Bad", ["Verdict"]),
    ("stored: u16", "stored: u16, computed: u16", ["Verdict::Bad"]),
    ("fn read(&self);", "fn read(&self); fn size(&self);", ["Reader"]),
    ("#[derive(Clone)]", "", ["page::Verdict", "Verdict::clone"]),
    ("bytes: &'a [u8] }", "bytes: std::rc::Rc<&'a [u8]> }", ["page::Page"]),
    ("Header, Open,", "Header,", ["page::Open"]),
]
HARMLESS = [
    ("block: u32", "number: u32"),
    ("{ One }", "{ One, Two }"),
    ("fn read(&self);", "fn read(&self); fn size(&self) {}"),
    ("bytes: &'a [u8] }", "bytes: &'a [u8], size: usize }"),
    ("private", "inner"),
]


def listing(source):
    tree = project.empty_folder("crate")
    (tree / "src").mkdir()
    (tree / "Cargo.toml").write_text(MANIFEST)
    (tree / "src/lib.rs").write_text(source)
    return set(rust_interface.listing(tree, ["pagesum-trial"]))


def unrecorded(released, current, changelog, released_changelog=""):
    steps = breaks.new_upgrade_steps(changelog, released_changelog)
    return list(breaks.unrecorded(released - current, current, steps))


def entry(names, step="To upgrade, do this."):
    return f"# Changes\n\n- {', '.join(f'`{name}`' for name in names)} changed.\n  {step}\n"


@pytest.fixture(scope="module")
def released():
    return listing(SOURCE)


@pytest.mark.parametrize(("old", "new", "names"), BREAKS)
def test_a_break_passes_only_with_a_new_upgrade_step_that_names_it(released, old, new, names):
    current = listing(SOURCE.replace(old, new))
    assert unrecorded(released, current, "")
    assert unrecorded(released, current, entry(["pagesum_trial::page", "Page::other", "verify"]))
    assert unrecorded(released, current, entry(names, step=""))
    assert unrecorded(released, current, entry(names), released_changelog=entry(names))
    assert not unrecorded(released, current, entry(names))


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_a_harmless_change_needs_no_entry(released, old, new):
    assert old in SOURCE
    assert not unrecorded(released, listing(SOURCE.replace(old, new)), "")


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("fn pagesum_last_error(", "fn pagesum_last_error(more: u32, ", "pagesum_last_error"),
        ("PAGESUM_OK: c_int = 0", "PAGESUM_OK: c_int = 9", "PAGESUM_OK"),
        ("pub struct pagesum_stats {", "pub struct pagesum_stats { first: u32,", "pagesum_stats"),
    ],
)
def test_a_break_in_c_needs_an_upgrade_step_too(tmp_path, old, new, name):
    for file in shutil.copytree(project.ROOT / "capi/src", tmp_path / "capi/src").rglob("*.rs"):
        file.write_text(file.read_text().replace(old, new))
    released, current = set(c_interface.listing(project.ROOT)), set(c_interface.listing(tmp_path))
    assert unrecorded(released, current, entry(["pagesum_verify_page"]))
    assert not unrecorded(released, current, entry([name]))
