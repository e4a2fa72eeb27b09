//! Answers recorded from PostgreSQL 18, so that every kernel is judged without a server.

use crate::case::{Case, abridge};
use crate::ours;

pub fn cases() -> impl Iterator<Item = (Case, &'static str)> {
    read(include_str!("recorded.txt"))
}

/// Each line is `operation|operand|...=answer`.
pub fn read(text: &str) -> impl Iterator<Item = (Case, &str)> {
    text.lines().map(|line| {
        let (question, answer) = line.split_once('=').unwrap();
        let mut fields = question.split('|');
        (Case::new(fields.next().unwrap(), fields.map(str::to_owned)), answer)
    })
}

#[test]
fn every_kernel_gives_the_recorded_answers() {
    assert!(cases().count() > 1000);
    for (case, recorded) in cases() {
        assert_eq!(abridge(&ours::answer(&case)), recorded, "{case}");
    }
}
