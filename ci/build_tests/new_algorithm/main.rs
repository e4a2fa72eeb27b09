//! Prints what the library says of itself, in the format of the probe's `info`.

use pagesum::cpu::{self, Kernel};

fn main() {
    println!("chosen\t{}", Kernel::best());
    for info in cpu::kernels() {
        match info.kernel() {
            Ok(kernel) => {
                println!("runs\t{kernel} {}", cpu::double::row_that_runs(kernel));
                println!("flags\t{kernel} {}", info.flags());
            }
            Err(why) => println!("refused\t{why}"),
        }
    }
    cpu::build_warnings().iter().for_each(|warning| println!("warning\t{warning}"));
}
