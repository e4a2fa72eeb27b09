fn main() {
    std::process::exit(pagesum_probe::probe_main());
}
