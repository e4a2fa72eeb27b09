//! Wire and disk bytes that broke other libraries, and damaged ones.

use pagesum::numeric::{Error, Numeric};

use crate::case::{from_hex, to_hex};
use crate::{generate, number, seeded};

#[test]
fn wire_values_keep_digits_and_scale() {
    for (text, hex) in [
        ("3389.5", "00020000000000010d3d1388"),
        ("NaN", "00000000c0000000"),
        ("Infinity", "00000000d0000020"),
        ("-Infinity", "00000000f0000020"),
        ("100000000000000000000000000000", "0001000700000000000a"),
        ("1.00000001", "0003000000000008000100000001"),
        ("0.00", "0000000000000002"),
    ] {
        assert_eq!(Numeric::from_wire(&from_hex(hex)).unwrap().to_string(), text);
        assert_eq!(to_hex(&number(text).to_wire()), hex);
    }
}

#[test]
fn each_fault_on_the_wire_is_named() {
    for (hex, error) in [
        ("", Error::Truncated),
        ("00020000000000000001", Error::Truncated),
        ("0000000080000000", Error::InvalidSign),
        ("0000000000004000", Error::InvalidScale),
        ("00010000000000002710", Error::InvalidDigit),
        ("000000000000000000", Error::TrailingBytes),
    ] {
        assert_eq!(Numeric::from_wire(&from_hex(hex)), Err(error), "{hex}");
    }
}

#[test]
fn disk_values_are_validated() {
    let read = |fields: &[u16]| {
        let bytes: Vec<_> = fields.iter().flat_map(|field| field.to_ne_bytes()).collect();
        Numeric::from_disk(&bytes).map(|value| value.to_string())
    };
    assert_eq!(read(&[0xA080, 3389, 5000]).unwrap(), "-3389.5");
    // As older servers stored them.
    assert_eq!(read(&[0x4001, 0, 3389, 5000]).unwrap(), "-3389.5");
    assert_eq!(read(&[0xC000, 0]).unwrap(), "NaN");
    assert_eq!(read(&[0x8000, 10_000]), Err(Error::InvalidDigit));
    let never_stored: [&[u16]; 9] = [
        &[],
        &[0x0000],
        &[0xE000],
        &[0xD000, 1],
        &[0xA000],
        &[0x8001],
        &[0x8001, 0, 1],
        &[0x8001, 1, 0],
        &[0x8080, 1, 5001],
    ];
    for fields in never_stored {
        assert_eq!(read(fields), Err(Error::InvalidDiskValue), "{fields:x?}");
    }
    assert_eq!(Numeric::from_disk(&[0x80; 3]), Err(Error::InvalidDiskValue));
}

#[test]
fn damaged_bytes_give_an_error_or_a_sound_value() {
    let mut rng = seeded();
    let mut accepted = 0;
    for _ in 0..2000 {
        let value = number(&generate::operand(&mut rng));
        let [wire, disk] = [value.to_wire(), value.to_disk()].map(|mut bytes| {
            let at = rng.usize(..bytes.len().min(12));
            bytes[at] ^= 1 << rng.u8(..8);
            bytes
        });
        for read in [Numeric::from_wire(&wire), Numeric::from_disk(&disk)].into_iter().flatten() {
            assert_eq!(number(&read.to_string()).to_wire(), read.to_wire(), "from {value}");
            accepted += 1;
        }
    }
    assert!((1000..3900).contains(&accepted));
}
