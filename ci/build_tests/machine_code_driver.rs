//! Runs build.rs's check for vector work on any machine code.
//!
//! Each line of input is an architecture, a vector width in bytes, and a function in hex. Each line
//! of output is the verdict, and the number of instructions if the function is read as x86-64.

#[path = "../../build/c_family/machine_code/mod.rs"]
mod machine_code;

fn main() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let [architecture, width, hex] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let code: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
        let is_scalar = machine_code::is_scalar(&code, architecture, width.parse().unwrap());
        let verdict = if is_scalar { "scalar" } else { "vectorized" };
        println!("{verdict} {}", machine_code::x86::instructions(&code).count());
    }
}
