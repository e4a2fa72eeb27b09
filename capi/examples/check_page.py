"""Checks the first page of a relation file through ctypes: python3 check_page.py FILE"""

import ctypes
import sys

pagesum = ctypes.CDLL("libpagesum.so.1")
pagesum.pagesum_checksum_page.argtypes = [ctypes.c_char_p, ctypes.c_uint32]
pagesum.pagesum_checksum_page.restype = ctypes.c_uint16

with open(sys.argv[1], "rb") as file:
    page: bytes = file.read(8192)
if len(page) != 8192:
    sys.exit("the file is shorter than a page")

stored: int = int.from_bytes(page[8:10], sys.byteorder)
computed: int = pagesum.pagesum_checksum_page(page, 0)
print(f"stored {stored:04X}, computed {computed:04X}")
sys.exit(stored != computed)
