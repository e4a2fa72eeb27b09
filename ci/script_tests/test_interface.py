"""Plants changes in a small crate and in the C interface, and lists both with the real tools."""

import re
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
    ("block: u32", "block: u64", ["page::Page::verify"]),
    ("pub const fn new", "pub fn new", ["page::Page::new"]),
    ("pub fn name", "fn name", ["page::Page::name"]),
    ("lower: u16", "lower: u32", ["page::Header::lower"]),
    ("lower: u16", "lower: u16, pub upper: u16", ["Header"]),
    ("lower: u16", "lower: u16, upper: u16", ["Header"]),
    ("Valid, Bad", "Valid, New, Bad", ["Verdict"]),
    ("stored: u16", "stored: u16, computed: u16", ["Verdict::Bad"]),
    ("fn read(&self);", "fn read(&self); fn size(&self);", ["Reader"]),
    ("#[derive(Clone)]", "", ["page::Verdict", "page::Verdict::clone"]),
    ("bytes: &'a [u8] }", "bytes: std::rc::Rc<&'a [u8]> }", ["page::Page"]),
    ("Header, Open,", "Header,", ["page::Open", "page::Open::*"]),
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
    return breaks.unrecorded(released - current, breaks.recorded(changelog, released_changelog))


def entry(names, step="To upgrade, do this.", form="<!-- breaks: {} -->"):
    return f"# Changes\n\n- Something changed. {step}\n  {form.format(' '.join(names))}\n"


@pytest.fixture(scope="module")
def released():
    return listing(SOURCE)


@pytest.mark.parametrize(("old", "new", "names"), BREAKS)
def test_a_break_passes_only_with_a_new_upgrade_step_that_names_it(released, old, new, names):
    current = listing(SOURCE.replace(old, new))
    names = [f"pagesum_trial::{name}" for name in names]
    assert unrecorded(released, current, "")
    assert unrecorded(released, current, entry(["pagesum_trial::page", "verify"]))
    assert unrecorded(released, current, entry(names, form="`{}`"))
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
        (r"fn pagesum_last_error\(", "fn pagesum_last_error(more: u32, ", "pagesum_last_error"),
        ("PAGESUM_OK: c_int = 0", "PAGESUM_OK: c_int = 9", "PAGESUM_OK"),
        ("pub struct pagesum_stats {", "pub struct pagesum_stats { first: u32,", "pagesum_stats"),
        (r"(pub struct pagesum_outcome \{[^}]*)", r"\1 more: u32,", "pagesum_outcome"),
    ],
)
def test_a_break_in_c_needs_an_upgrade_step_too(tmp_path, old, new, name):
    for file in shutil.copytree(project.ROOT / "capi/src", tmp_path / "capi/src").rglob("*.rs"):
        file.write_text(re.sub(old, new, file.read_text()))
    released, current = set(c_interface.listing(project.ROOT)), set(c_interface.listing(tmp_path))
    assert unrecorded(released, current, entry(["pagesum_verify_page"]))
    assert not unrecorded(released, current, entry([name]))
