//! `pagesum info`

use pagesum::cpu::{self, Kernel, KernelInfo};
use pagesum::stream;
use serde_json::{Value, json};

use crate::console::{self, Exit};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(as_json: bool) -> Exit {
    let features: Vec<_> = cpu::features().collect();
    let no_ring = stream::io_uring_support().err().map(|error| error.to_string());
    let (best, architecture) = (Kernel::best().name(), std::env::consts::ARCH);
    if as_json {
        let info = json!({
            "version": VERSION,
            "architecture": architecture,
            "cpu_features": features,
            "kernel": best,
            "kernels": cpu::kernels().map(kernel_json).collect::<Value>(),
            "io_uring": { "available": no_ring.is_none(), "reason": no_ring },
            "build_warnings": cpu::build_warnings(),
        });
        return console::print_json(&info, Exit::Success);
    }
    let mut lines = vec![
        format!("pagesum {VERSION}"),
        format!("CPU:      {architecture} {}", features.join(" ")),
        format!("io_uring: {}", no_ring.as_deref().unwrap_or("works")),
        format!("Kernel:   {best}"),
        String::new(),
    ];
    for info in cpu::kernels() {
        let state = match info.kernel() {
            Ok(kernel) if kernel.name() == best => "chosen".into(),
            Ok(_) => "available".into(),
            Err(why) => why.to_string(),
        };
        lines.push(format!("{:<14} {state}", info.name()));
        lines.push(format!("{:<14} {}: {}", "", info.compiler(), info.flags()));
    }
    lines.extend(cpu::build_warnings().iter().map(|warning| format!("Build warning: {warning}")));
    console::print_lines(&lines, Exit::Success)
}

fn kernel_json(info: KernelInfo) -> Value {
    let reason = info.kernel().err().map(|why| why.to_string());
    json!({
        "name": info.name(),
        "family": info.family().to_string(),
        "instruction_set": info.instruction_set().to_string(),
        "available": reason.is_none(),
        "reason": reason,
        "compiler": info.compiler(),
        "flags": info.flags(),
    })
}
