//! Decides whether a failed request is made again, and describes it without its secrets.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use object_store::Error;

use crate::sync::lock;

const ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// What all requests share.
#[derive(Default)]
pub struct Retries(Mutex<Health>);

#[derive(Default)]
struct Health {
    last_success: Option<Instant>,
    /// Whether no request succeeded while one used up all its attempts. Each then gets only one, or
    /// the files of a backup would take hours to fail.
    is_down: bool,
}

/// The failures of one request since it last made progress.
pub struct Attempts<'a> {
    retries: &'a Retries,
    failures: u32,
    began: Instant,
}

impl Retries {
    pub fn attempts(&self) -> Attempts<'_> {
        Attempts { retries: self, failures: 0, began: Instant::now() }
    }

    pub async fn run<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut attempts = self.attempts();
        loop {
            match request().await {
                Ok(answer) => {
                    attempts.note_progress();
                    return Ok(answer);
                }
                Err(error) => attempts.pause_after(&error).await?,
            }
        }
    }
}

impl Attempts<'_> {
    pub fn note_progress(&mut self) {
        (self.failures, self.began) = (0, Instant::now());
        *lock(&self.retries.0) = Health { last_success: Some(self.began), is_down: false };
    }

    /// Fails if the request is not to be made again. No such error proves damage.
    pub async fn pause_after(&mut self, error: &Error) -> io::Result<()> {
        let Failure { message, is_passing } = Failure::of(error);
        if !is_passing {
            let is_absent = matches!(error, Error::NotFound { .. }) && !message.contains("Bucket");
            let kind = if is_absent { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
            return Err(io::Error::new(kind, message));
        }
        self.failures += 1;
        {
            let health = &mut *lock(&self.retries.0);
            if self.failures == ATTEMPTS || health.is_down {
                health.is_down |= health.last_success.is_none_or(|it| it <= self.began);
                return Err(io::Error::other(message));
            }
        }
        tokio::time::sleep(FIRST_PAUSE * (1 << (self.failures - 1))).await;
        Ok(())
    }
}

struct Failure {
    message: String,
    is_passing: bool,
}

impl Failure {
    /// A service's answer can quote the request with its key and its token. So the message has only the
    /// status and the error code, or else the innermost cause of a failed connection.
    fn of(error: &Error) -> Self {
        let text = error.to_string();
        let after = |label: &str, is_part: fn(&char) -> bool| {
            Some(text.split_once(label)?.1.chars().take_while(is_part).take(40).collect::<String>())
        };
        let status =
            after("status code: ", char::is_ascii_digit).and_then(|it| it.parse::<u16>().ok());
        let code = after("<Code>", char::is_ascii_alphabetic).unwrap_or_default();
        let (message, is_passing) = match (error, status) {
            (Error::Precondition { .. }, _) => {
                ("the object changed while it was being read".into(), false)
            }
            (Error::InvalidPath { .. }, _) => {
                ("an object's name has an empty or invalid part".into(), false)
            }
            (_, Some(status)) => (
                format!("S3 answered {status} {code}").trim_end().into(),
                matches!(status, 408 | 429 | 500..) || code == "RequestTimeout",
            ),
            _ if text.contains("redirect") => {
                ("S3 answered with a redirect; check AWS_REGION".into(), false)
            }
            _ => {
                let first: &dyn std::error::Error = error;
                let innermost = std::iter::successors(Some(first), |it| it.source()).last();
                let cause = innermost.map(ToString::to_string).unwrap_or_default();
                let cause = cause.split(['<', '"', '`']).next().unwrap_or_default();
                (format!("the request to S3 failed: {cause}"), !cause.contains("certificate"))
            }
        };
        Self { message, is_passing }
    }
}
