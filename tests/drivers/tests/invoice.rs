//! The same invoice, written with rust_decimal and with us.

use std::process::Command;

use pagesum_testkit::stdout_of;

#[test]
fn both_print_the_same_invoice() {
    let examples = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
    let expected = "\
Notebook     13.50
Lamp         39.80
Desk        249.99
Discount     30.33
Tax          22.52
Total       295.48
Payer 1      90.84 EUR
Payer 2      90.84 EUR
Payer 3      90.83 EUR
";
    for name in ["invoice", "invoice_with_rust_decimal"] {
        assert_eq!(stdout_of(&mut Command::new(examples.join(name))), expected, "{name}");
    }
}

#[test]
fn ours_is_no_longer() {
    let size = |source: &str| {
        let code = || source.lines().map(str::trim).filter(|line| !line.starts_with("//"));
        (code().filter(|line| !line.is_empty()).count(), code().map(str::len).sum::<usize>())
    };
    let ours = size(include_str!("../../../examples/invoice.rs"));
    let theirs = size(include_str!("../examples/invoice_with_rust_decimal.rs"));
    println!("lines and characters: {ours:?} against {theirs:?}");
    assert!(ours.0 <= theirs.0 && ours.1 <= theirs.1);
}
