use pagesum::checksum::Checksummer;
use pagesum::cpu::{self, Kernel, KernelError};

#[test]
fn every_kernel_that_is_built_and_supported_gives_the_known_answers() {
    for info in cpu::kernels() {
        match info.kernel() {
            Ok(kernel) => assert_eq!(Kernel::by_name(info.name()), Ok(kernel)),
            Err(error @ KernelError::WrongAnswer { .. }) => panic!("{error}"),
            Err(error) => eprintln!("not tested: {error}"),
        }
    }
    assert_eq!(Kernel::available().next(), Some(Kernel::best()));

    // The other tests run whatever is available, so they would pass with a kernel missing.
    // ci/cross names the kernels that each of its jobs must run, and looks for the line below.
    let available: Vec<_> = Kernel::available().map(Kernel::name).collect();
    println!("kernels under test: {}", available.join(" "));
    if let Ok(expected) = std::env::var("PAGESUM_EXPECT_KERNELS") {
        assert_eq!(available, expected.split_whitespace().collect::<Vec<_>>());
    }
    if let Ok(expected) = std::env::var("PAGESUM_EXPECT_CHOSEN") {
        assert_eq!(Checksummer::default().kernel().name(), expected);
    }
}

#[test]
fn a_kernel_that_the_processor_lacks_is_an_error() {
    let foreign = if cfg!(target_arch = "aarch64") { "rust-avx2" } else { "rust-neon" };
    let error = Kernel::by_name(foreign).unwrap_err();
    assert!(matches!(error, KernelError::Unsupported { .. }));
    assert!(error.to_string().contains("this processor lacks"));
}

#[test]
fn an_unknown_name_lists_the_choices() {
    assert!(Kernel::by_name("mmx").unwrap_err().to_string().contains("rust-portable"));
}
