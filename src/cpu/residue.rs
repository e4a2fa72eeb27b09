//! Known answers for long products, with no second product to compare against.

const PRIME: u64 = 4_294_967_291;

fn residue(limbs: &[u32]) -> u64 {
    limbs.iter().rev().fold(0, |rest, &limb| (rest * 100_000_000 + u64::from(limb)) % PRIME)
}

/// Whether the product has the residue that those of the factors give.
pub(super) fn confirms(product: &[u32], a: &[u32], b: &[u32]) -> bool {
    residue(product) == residue(a) * residue(b) % PRIME
}

/// The same for factors of these lengths, up to 200, whose products must be settled too.
pub(super) fn confirms_products<Limbs: AsRef<[u32]>>(
    lengths: &[(usize, usize)],
    multiply: impl Fn(&[u32], &[u32]) -> (Limbs, bool),
) -> bool {
    let limbs: [_; 200] =
        std::array::from_fn(|index| (index as u32 + 1).wrapping_mul(0x9E37_79B1) % 100_000_000);
    lengths.iter().all(|&(a, b)| {
        let (a, b) = (&limbs[limbs.len() - a..], &limbs[..b]);
        let (product, settled) = multiply(a, b);
        settled && confirms(product.as_ref(), a, b)
    })
}
