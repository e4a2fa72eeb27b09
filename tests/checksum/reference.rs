//! The checksum as its specification reads, one column at a time. It shares nothing with a kernel.

const SEEDS: &str = "\
    5B1F36E9 B8525960 02AB50AA 1DE66D2A 79FF467A 9BB9F8A3 217E7CD2 83E13D2C \
    F8D4474F E39EB970 42C6AE16 993216FA 7B093B5D 98DAFF3C F718902A 0B1C9CDB \
    E58F764B 187636BC 5D7B3BB1 E73DE7DE 92BEC979 CCA6C0B2 304A0979 85AA43D4 \
    783125BB 6CA8EAA2 E407EAC6 4B5CFC3E 9FBF8C76 15CA20BE F2CA9FD3 959BD756";

pub fn checksum(page: &[u8], block: u32) -> u16 {
    let mut bytes = page.to_vec();
    bytes[8..10].fill(0);
    bytes.extend([0; 2 * 128]);

    let mut result = block;
    for (column, seed) in SEEDS.split(' ').enumerate() {
        let mut sum = u32::from_str_radix(seed, 16).unwrap();
        for row in bytes.chunks(128) {
            let t = sum ^ u32::from_ne_bytes(row[4 * column..][..4].try_into().unwrap());
            sum = t.wrapping_mul(16777619) ^ (t >> 17);
        }
        result ^= sum;
    }
    (result % 65535 + 1) as u16
}
