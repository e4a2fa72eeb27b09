//! Runs pagesum.

use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_pagesum");

/// The words that start the program, with an emulator before it if there is one.
pub fn words() -> Vec<String> {
    let runner = std::env::var("PAGESUM_TEST_RUNNER").unwrap_or_default();
    runner.split_whitespace().chain([PROGRAM]).map(String::from).collect()
}

/// pagesum with arguments that are separated by blanks.
pub fn pagesum(arguments: &str) -> Command {
    wrapped(&[], arguments)
}

pub fn wrapped(wrapper: &[&str], arguments: &str) -> Command {
    let words = words();
    let mut words = wrapper.iter().copied().chain(words.iter().map(String::as_str));
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(arguments.split_whitespace()).env_remove("PGDATA");
    command
}

#[derive(Debug, PartialEq)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("only text is printed");
        let code = output.status.code().unwrap_or(-1);
        Self { code, out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub fn ran(command: &mut Command) -> Ran {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

pub fn run(arguments: &str, path: impl AsRef<OsStr>) -> Ran {
    ran(pagesum(arguments).arg(path))
}

pub fn run_on_stdin(arguments: &str, input: &Path) -> Ran {
    ran(pagesum(arguments).arg("-").stdin(File::open(input).unwrap()))
}

/// The findings of one class, each as `name block kind`.
pub fn findings(report: &Value, class: &str) -> Vec<String> {
    let line = |it: &Value| {
        let name = it["path"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
        format!("{name} {} {}", it["block"], it["kind"].as_str().unwrap())
    };
    report[class].as_array().unwrap().iter().map(line).collect()
}
