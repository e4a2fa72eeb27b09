//! The functions against a real PostgreSQL 18, with Python's `decimal` to settle differences.
//!
//! The server does not always round correctly. So where only the digits differ, ours must be the
//! oracle's. Any other difference fails: in the scale, in the SQLSTATE, or in an exact function.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{generate, recorded_cases};
use crate::case::{Case, abridge};
use crate::differential::Server;
use crate::{ours, seeded};

/// The oracle also checks one in so many of the answers that agree.
const SAMPLE: usize = 20;

struct Oracle {
    python: Child,
    answers: BufReader<ChildStdout>,
}

impl Oracle {
    fn start() -> Self {
        let mut command = Command::new("python3");
        command
            .args(["-c", include_str!("oracle.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut python = command.spawn().expect("the oracle needs python3");
        Self { answers: BufReader::new(python.stdout.take().unwrap()), python }
    }

    fn answer(&mut self, case: &Case, scale: usize) -> String {
        let question = format!("{scale}|{}|{}\n", case.operation, case.expanded().join("|"));
        self.python.stdin.as_mut().unwrap().write_all(question.as_bytes()).unwrap();
        let mut answer = String::new();
        assert!(self.answers.read_line(&mut answer).unwrap() > 0, "the oracle fails on {case}");
        answer.trim_end().to_owned()
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.python.wait();
    }
}

/// The text and scale of an answer that was rounded.
fn rounded<'a>(case: &Case, answer: &'a str) -> Option<(&'a str, usize)> {
    let inexact = ["exp", "ln", "log10", "log", "pow"].contains(&case.operation.as_str());
    let finite = |text: &str| text.ends_with(|last: char| last.is_ascii_digit());
    let text = answer.split(' ').next()?;
    (inexact && finite(text) && case.expanded().iter().all(|operand| finite(operand)))
        .then(|| (text, text.split_once('.').map_or(0, |(_, fraction)| fraction.len())))
}

#[test]
#[ignore = "needs PostgreSQL and Python: run ci/numeric-tests"]
fn every_answer_is_the_servers_or_correctly_rounded() {
    let mut rng = seeded();
    let mut cases: Vec<_> = (0..200_000).map(|_| generate::random_case(&mut rng)).collect();
    cases.extend(generate::special_cases().into_iter().chain(generate::limit_cases()));

    let (mut server, mut oracle) = (Server::start(), Oracle::start());
    let (mut wrong, mut settled, mut sampled) = (0, 0, 0);
    for batch in cases.chunks(1000) {
        let (theirs, ours) = std::thread::scope(|scope| {
            let theirs = scope.spawn(|| server.answers(batch));
            let ours: Vec<_> = batch.iter().map(ours::answer).collect();
            (theirs.join().unwrap(), ours)
        });
        for (index, ((case, theirs), ours)) in batch.iter().zip(theirs).zip(ours).enumerate() {
            // The oracle takes a tenth of a second for 1,000 digits.
            let sample = index % if ours.len() < 600 { SAMPLE } else { 20 * SAMPLE } == 0;
            let right = match rounded(case, &ours).zip(rounded(case, &theirs)) {
                Some(((text, scale), (_, their_scale))) if ours != theirs || sample => {
                    *if ours == theirs { &mut sampled } else { &mut settled } += 1;
                    scale == their_scale && oracle.answer(case, scale) == text
                }
                _ => ours == theirs,
            };
            if !right {
                println!("{case}\n  ours   {}\n  server {}", abridge(&ours), abridge(&theirs));
                wrong += 1;
                assert!(wrong < 20, "too many answers are wrong");
            } else if ours != theirs && settled <= 10 {
                println!("the server rounds wrongly: {}", abridge(&case.to_string()));
            }
        }
    }
    assert_eq!(wrong, 0, "answers are wrong");
    println!(
        "{} answers: the oracle confirms {settled} that differ from the server's, and {sampled} \
         of those that agree",
        cases.len()
    );
}

/// With `PAGESUM_RECORD=1`, draws new cases and writes the file instead.
#[test]
#[ignore = "needs PostgreSQL and Python: run ci/numeric-tests"]
fn the_recorded_answers_are_the_servers() {
    let mut server = Server::start();
    if std::env::var_os("PAGESUM_RECORD").is_none() {
        let (cases, recorded): (Vec<_>, Vec<_>) = recorded_cases().unzip();
        for ((case, recorded), answer) in cases.iter().zip(recorded).zip(server.answers(&cases)) {
            assert_eq!(recorded, abridge(&answer), "{case}");
        }
        return;
    }
    let (mut rng, mut oracle) = (seeded(), Oracle::start());
    let random = std::iter::repeat_with(|| generate::random_case(&mut rng));
    let mut cases: Vec<_> = random.filter(|case| case.to_string().len() < 90).take(1000).collect();
    cases.extend(generate::special_cases().into_iter().step_by(13));
    let mut text = String::new();
    for (case, answer) in cases.iter().zip(server.answers(&cases)) {
        if rounded(case, &answer).is_none_or(|(text, scale)| oracle.answer(case, scale) == text) {
            writeln!(text, "{case}={}", abridge(&answer)).unwrap();
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/numeric/functions/recorded.txt");
    std::fs::write(path, text).unwrap();
}
