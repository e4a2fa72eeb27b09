"""Gives the library's verdict on one page of a relation file, through ctypes.

Exits 0 if the server would accept the page, 1 if not, and 2 if it could not be judged.
"""

import argparse
import ctypes
import re
import sys
from pathlib import Path

CHECK_FULL = 0
VERDICTS = {1: "sound", 2: "new", 3: "damaged: wrong checksum", 4: "damaged: bad header"}
SOUND = (1, 2)

try:
    pagesum = ctypes.CDLL("libpagesum.so.1")
except OSError as error:
    print(error, file=sys.stderr)
    sys.exit(2)
pagesum.pagesum_strerror.restype = ctypes.c_char_p
pagesum.pagesum_verify_pages.argtypes = [
    ctypes.c_char_p,  # pages
    ctypes.c_size_t,  # page_size
    ctypes.c_size_t,  # count
    ctypes.c_uint32,  # first_block
    ctypes.c_uint32,  # check
    ctypes.POINTER(ctypes.c_uint8),  # verdicts
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path, help="such as base/5/16384 or 16384.1")
parser.add_argument("page", type=int, nargs="?", default=0, help="from 0, within this file")
parser.add_argument("--page-size", type=int, default=8192, choices=[1024 << n for n in range(6)])
parser.add_argument("--segment-pages", type=int, help="default: as many as make 1 GiB")
options = parser.parse_args()

if options.file.name.startswith("INCREMENTAL."):
    parser.error("an incremental file is no segment: check it with `pagesum verify`")

# The checksum covers the block number, which counts on through the relation's segments.
suffix = re.search(r"\.([0-9]+)$", options.file.name)
segment: int = int(suffix[1]) if suffix else 0
block: int = segment * (options.segment_pages or (1 << 30) // options.page_size) + options.page
if options.page < 0 or not 0 <= block < 1 << 32:
    parser.error(f"no relation has a block {block}")

try:
    with options.file.open("rb") as file:
        file.seek(options.page * options.page_size)
        page: bytes = file.read(options.page_size)
except OSError as error:
    parser.error(str(error))
if len(page) != options.page_size:
    parser.error(f"the file ends before the end of page {options.page}")

verdict = ctypes.c_uint8()
if code := pagesum.pagesum_verify_pages(page, len(page), 1, block, CHECK_FULL, verdict):
    parser.error(pagesum.pagesum_strerror(code).decode())
print(f"block {block}: {VERDICTS.get(verdict.value, 'damaged')}")
sys.exit(verdict.value not in SOUND)
