//! What a way of linking costs: `linking LIBPAGESUM_SO RELEASE DEBUG SMALL`, where the last three
//! are builds of `tests/consumer`.

use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::process::Command;

use pagesum::checksum;
use pagesum_bench_figures::{PAGE, Pages};
use pagesum_testkit::{Contender, medians, print_table, stdout_of, time};

type ChecksumPage = unsafe extern "C" fn(*const c_void, u32) -> u16;

fn load(library: &str) -> ChecksumPage {
    let library = CString::new(library).unwrap();
    // SAFETY: our own library, whose header gives the function this type.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null());
        let function = libc::dlsym(handle, c"pagesum_checksum_page".as_ptr());
        std::mem::transmute::<*mut c_void, Option<ChecksumPage>>(function).unwrap()
    }
}

fn one_page<'a>(page: &'a [u8], compute: impl Fn(&[u8]) -> u16 + 'a) -> Contender<'a> {
    const CALLS: usize = 10_000;
    let expected = checksum::stored(page).unwrap();
    Box::new(move || {
        let seconds =
            time(|| (0..CALLS).for_each(|_| assert_eq!(compute(black_box(page)), expected)));
        (CALLS * PAGE) as f64 / seconds / 1e9
    })
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (shared, page) = (load(&arguments[0]), Pages::new(1));
    let mut calls = [
        one_page(&page, |page| checksum::compute(page, 0).unwrap()),
        // SAFETY: one whole page.
        one_page(&page, |page| unsafe { shared(page.as_ptr().cast(), 0) }),
    ];
    let calls = medians(301, &mut calls);

    let mut builds: Vec<_> = (arguments[1..].iter())
        .map(|program| -> Contender {
            Box::new(move || {
                stdout_of(Command::new(program).arg("--speed")).trim().parse().unwrap()
            })
        })
        .collect();
    let builds = medians(21, &mut builds);

    let rows = [
        ("One page: libpagesum.so ÷ the Rust call", calls[1] / calls[0]),
        ("A batch: a consumer's debug build ÷ its release", builds[1] / builds[0]),
        ("A batch: `opt-level = \"s\"` ÷ release", builds[2] / builds[0]),
    ];
    let rows = rows.map(|(what, ratio)| vec![what.into(), format!("{ratio:.2}")]);
    print_table("linking", &["Ratio", "Measured"], &rows);
}
