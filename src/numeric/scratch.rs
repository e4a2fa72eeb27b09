//! Working memory, from the stack where it fits.

/// Calls `work` with `len` zeros. Three sizes of stack buffer keep the clearing short.
#[inline(always)]
pub(super) fn with_zeros<T: Copy + Default, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let zero = T::default();
    let (mut short, mut medium, mut long, mut heap);
    let buffer = if len <= 64 {
        short = [zero; 64];
        &mut short[..len]
    } else if len <= 192 {
        medium = [zero; 192];
        &mut medium[..len]
    } else if len <= 640 {
        long = [zero; 640];
        &mut long[..len]
    } else {
        heap = vec![zero; len];
        &mut heap[..]
    };
    work(buffer)
}
