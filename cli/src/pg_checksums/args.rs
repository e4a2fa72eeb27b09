//! The command line of pg_checksums, as `getopt_long` reads it.

use std::ffi::OsString;
use std::num::{IntErrorKind, ParseIntError};
use std::path::PathBuf;

use lexopt::Arg;
use pagesum::cluster::{SyncMethod, printable};

/// `--sync-method` has no letter.
const SYNC_METHOD: char = '\0';
const OPTIONS: [(&str, char); 9] = [
    ("check", 'c'),
    ("pgdata", 'D'),
    ("disable", 'd'),
    ("enable", 'e'),
    ("filenode", 'f'),
    ("no-sync", 'N'),
    ("progress", 'P'),
    ("verbose", 'v'),
    ("sync-method", SYNC_METHOD),
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Check,
    Enable,
    Disable,
}

#[derive(Default)]
pub struct Args {
    pub mode: Mode,
    pub data_dir: PathBuf,
    pub filenode: Option<u32>,
    pub sync: SyncMethod,
    pub progress: bool,
    pub verbose: bool,
}

fn usage(message: String) -> String {
    format!("{message}\npg_checksums: hint: Try \"pg_checksums --help\" for more information.")
}

/// An error is the text that follows `pg_checksums: `.
pub fn parse(arguments: &[OsString]) -> Result<Args, String> {
    let mut parser = lexopt::Parser::from_args(arguments);
    parser.set_short_equals(false);
    let (mut args, mut data_dir, mut no_sync) = (Args::default(), None, false);
    let mut operands = Vec::new();
    while let Some(arg) = parser.next().map_err(|error| usage(printable(error.to_string())))? {
        let (letter, missing) = match arg {
            Arg::Value(operand) => {
                operands.push(operand);
                continue;
            }
            Arg::Short(letter) => (letter, format!("option requires an argument -- '{letter}'")),
            Arg::Long(prefix) => {
                let (name, letter) = long_option(prefix)?;
                if !matches!(letter, 'D' | 'f' | SYNC_METHOD) && parser.optional_value().is_some() {
                    return Err(usage(format!("option '--{name}' doesn't allow an argument")));
                }
                (letter, format!("option '--{name}' requires an argument"))
            }
        };
        let value = || parser.value().map_err(|_| usage(missing));
        match letter {
            'c' => args.mode = Mode::Check,
            'd' => args.mode = Mode::Disable,
            'e' => args.mode = Mode::Enable,
            'N' => no_sync = true,
            'P' => args.progress = true,
            'v' => args.verbose = true,
            'D' => data_dir = Some(value()?),
            'f' => args.filenode = Some(filenode(&printable(value()?))?),
            SYNC_METHOD => args.sync = sync_method(&printable(value()?))?,
            _ => {
                return Err(usage(format!(
                    "invalid option -- '{}'",
                    printable(letter.to_string())
                )));
            }
        }
    }
    let mut operands = operands.into_iter();
    let data_dir = data_dir.or_else(|| operands.next()).or_else(|| std::env::var_os("PGDATA"));
    let data_dir = data_dir.filter(|path| !path.is_empty());
    args.data_dir =
        data_dir.ok_or_else(|| usage("error: no data directory specified".into()))?.into();
    if let Some(extra) = operands.next().map(printable) {
        return Err(usage(format!(
            "error: too many command-line arguments (first is \"{extra}\")"
        )));
    }
    if args.filenode.is_some() && args.mode != Mode::Check {
        return Err(usage("error: option -f/--filenode can only be used with --check".into()));
    }
    Ok(Args { sync: if no_sync { SyncMethod::None } else { args.sync }, ..args })
}

/// Any prefix that is the start of one name alone will do.
fn long_option(prefix: &str) -> Result<(&'static str, char), String> {
    let mut matches = OPTIONS.into_iter().filter(|(name, _)| name.starts_with(prefix));
    match (matches.next(), matches.next()) {
        (Some(option), None) => Ok(option),
        (None, _) => Err(usage(format!("unrecognized option '--{}'", printable(prefix)))),
        _ => Err(usage(format!("option '--{prefix}' is ambiguous"))),
    }
}

fn filenode(text: &str) -> Result<u32, String> {
    match text.trim().parse::<i32>().as_ref().copied().map_err(ParseIntError::kind) {
        // pg_checksums compares the text, so another spelling matches no file. Nor does 0.
        Ok(number @ 0..) => Ok(if number.to_string() == text { number as u32 } else { 0 }),
        Ok(_) | Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(format!("error: -f/--filenode must be in range 0..{}", i32::MAX))
        }
        Err(_) => Err(format!("error: invalid value \"{text}\" for option -f/--filenode")),
    }
}

fn sync_method(text: &str) -> Result<SyncMethod, String> {
    match text {
        "fsync" => Ok(SyncMethod::Fsync),
        "syncfs" => Ok(SyncMethod::Syncfs),
        _ => Err(format!("error: unrecognized sync method: {text}")),
    }
}
