//! The command line. The comments here are the help and the man page.

use std::ffi::{OsStr, OsString};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use pagesum::checksum::{Check, PageSize};
use pagesum::cluster::ManifestChecksum;
use pagesum::cpu::Kernel;
use pagesum::stream::{Method, Placement};

pub const EXIT_STATUS: &str = "Exit 0: all was checked and is sound, or is done. Exit 1: damage. \
    Exit 2: a usage error, or something could not be checked or done and no damage was found.";
pub const AUDIT_EXIT_STATUS: &str = "Exit 0: every loop found is vectorized. Exit 1: one is scalar, \
    too narrow, or has regressed. Exit 2: none was found, or something could not be read.";

pub const RECHECK_MS: u64 = 500;

/// What a command is used for, and how.
type Example = (&'static str, &'static str);

const VERIFY_EXAMPLES: &[Example] = &[
    ("Check a cluster, whether it is running or not", "pagesum verify /srv/db"),
    ("Check the relation that the server's log names", "pagesum verify -D /srv/db base/5/16384"),
    ("Check one table with its indexes", "pagesum verify -d shop -t public.sales /srv/db"),
    ("Check a backup and the WAL it needs", "pagesum verify --wal-dir /archive /backups/monday"),
    ("Check an incremental backup with its parent", "pagesum verify /backups/full /backups/next"),
    ("Check every backup in a repository", "pagesum verify /var/lib/pgbackrest"),
    ("Check for two hours each night", "pagesum verify --state nightly --for 2h s3://backups/db"),
];
const ENABLE_EXAMPLES: &[Example] = &[
    ("Count the pages that would be written", "pagesum enable --dry-run /srv/db"),
    ("Turn checksums on in a stopped cluster", "pagesum enable /srv/db"),
];
const DISABLE_EXAMPLES: &[Example] =
    &[("Turn checksums off in a stopped cluster", "pagesum disable /srv/db")];
const BENCH_EXAMPLES: &[Example] =
    &[("Find the fastest way to read a cluster", "pagesum bench /srv/db")];
const AUDIT_EXAMPLES: &[Example] =
    &[("Check a build of the server", "pagesum audit /usr/lib/postgresql/18/bin/postgres")];
pub const EXAMPLES: [&[Example]; 5] =
    [VERIFY_EXAMPLES, ENABLE_EXAMPLES, DISABLE_EXAMPLES, BENCH_EXAMPLES, AUDIT_EXAMPLES];

fn after_help(examples: &[Example], exit_status: &str) -> String {
    let examples = examples.iter().map(|(what, how)| format!("  {what}:\n    {how}\n"));
    format!("Examples:\n{}\n{exit_status}", examples.collect::<String>())
}

/// Checks PostgreSQL clusters and backups, and turns checksums on and off
#[derive(Parser)]
#[command(name = "pagesum", version, max_term_width = 100)]
#[command(after_help = after_help(&[VERIFY_EXAMPLES[0], ENABLE_EXAMPLES[1]], EXIT_STATUS))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check a cluster (stopped or running), a part of one, a backup, or a repository of backups
    #[command(after_help = after_help(VERIFY_EXAMPLES, EXIT_STATUS))]
    Verify(Box<VerifyArgs>),
    /// Give every page of a stopped cluster its checksum, and turn checksums on
    #[command(after_help = after_help(ENABLE_EXAMPLES, EXIT_STATUS))]
    Enable(EnableArgs),
    /// Turn checksums off in a stopped cluster
    #[command(after_help = after_help(DISABLE_EXAMPLES, EXIT_STATUS))]
    Disable(SwitchArgs),
    /// Act as pg_checksums, with its flags, output and exit codes
    #[command(name = "pg_checksums", disable_help_flag = true)]
    PgChecksums {
        /// What pg_checksums takes; see `pagesum pg_checksums --help`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Time each way of reading your files, and name the best one
    #[command(after_help = after_help(BENCH_EXAMPLES, EXIT_STATUS))]
    Bench(BenchArgs),
    /// Tell whether a build of PostgreSQL, or any other, has its loops vectorized
    #[command(after_help = after_help(AUDIT_EXAMPLES, AUDIT_EXIT_STATUS))]
    Audit(AuditArgs),
    /// Show the processor's features, the kernels, and whether io_uring works
    Info {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
    JsonLines,
}

impl Format {
    /// How many findings of each class to print, and how many the report must keep for that.
    pub fn caps(self, max_report: Option<usize>) -> (usize, usize) {
        const USUAL: usize = 1000;
        match self {
            Self::JsonLines => (max_report.unwrap_or(usize::MAX), 0),
            _ => (max_report.unwrap_or(USUAL), max_report.unwrap_or(USUAL)),
        }
    }
}

#[derive(Args)]
pub struct CommonArgs {
    /// How many cores to use [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The checksum kernel; `pagesum info` lists them [default: the best]
    #[arg(long, value_name = "NAME", value_parser = Kernel::by_name)]
    kernel: Option<Kernel>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Show no progress bar, even on a terminal
    #[arg(long)]
    pub no_progress: bool,
}

impl CommonArgs {
    pub fn kernel(&self) -> Kernel {
        self.kernel.unwrap_or_else(Kernel::best)
    }

    pub fn format(&self, json_lines: bool) -> Format {
        match (self.json, json_lines) {
            (true, _) => Format::Json,
            (_, true) => Format::JsonLines,
            _ => Format::Text,
        }
    }
}

#[derive(Args)]
pub struct AuditArgs {
    /// ELF programs, libraries, objects or archives, for x86-64 or aarch64; none is run
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Judge this function in place of PostgreSQL's loops; may be given several times
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub symbol: Vec<String>,
    /// List the functions that have narrower vectors than in this older build
    #[arg(long, value_name = "OLD")]
    pub against: Option<PathBuf>,
    /// Fail if a loop's vectors are narrower than this, such as 256
    #[arg(long, value_name = "BITS", value_parser = value_parser!(u32).range(1..))]
    pub require: Option<u32>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct SizeArgs {
    /// The page size, where there is no pg_control [default: 8k]
    #[arg(long, value_name = "BYTES", value_parser = page_size)]
    pub page_size: Option<PageSize>,
    /// The pages per segment, where there is no pg_control [default: those in 1 GiB]
    #[arg(long, value_name = "N")]
    pub segment_pages: Option<NonZeroU32>,
}

#[derive(Args)]
pub struct VerifyArgs {
    /// Data directories, directories in them, relation files, backups, tar archives, repositories
    /// of pgBackRest or Barman, s3://BUCKET/PREFIX, or - for a tar on standard input [default: $PGDATA]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A data directory, or a Debian configuration directory. With a PATH such as base/5/1259, only
    /// that part of it is checked
    #[arg(short = 'D', long, value_name = "DIR")]
    pub pgdata: Option<PathBuf>,
    #[command(flatten)]
    pub common: CommonArgs,
    /// Print one JSON object on a line for each finding as it is made, and then one for the summary
    #[arg(long, conflicts_with = "json")]
    pub json_lines: bool,
    /// The most findings to list; the counts stay exact [default: 1000, or all as JSON lines]
    #[arg(long, value_name = "N")]
    pub max_report: Option<usize>,
    /// Check only the relations with these file numbers
    #[arg(short, long, value_name = "N", value_delimiter = ',')]
    pub filenode: Vec<u32>,
    /// Check only these databases, by name or by OID; 0 stands for the shared relations
    #[arg(short, long, value_name = "NAME|OID")]
    pub database: Vec<OsString>,
    /// Check only this table, with its partitions, indexes and TOAST; may be given several times
    #[arg(short, long, value_name = "SCHEMA.TABLE")]
    pub table: Vec<OsString>,
    /// Check only the pages of tables and indexes, and not the WAL, the other files, or whether
    /// anything is missing
    #[arg(long, conflicts_with_all = ["deep", "wal_dir", "manifest_checksums"])]
    pub pages_only: bool,
    /// Run the same checks as the default, but exit with 2 for PostgreSQL 12 and 19, where only the
    /// pages can be checked
    #[arg(long)]
    pub deep: bool,
    /// A WAL archive in which to look for the segments that recovery needs, and to follow to its end
    #[arg(long, value_name = "DIR")]
    pub wal_dir: Option<PathBuf>,
    /// The checksum algorithm of a manifest that comes at the end of a pipe [default: compute all]
    #[arg(long, value_name = "ALGORITHM", ignore_case = true, value_parser = manifest_checksum())]
    pub manifest_checksums: Option<ManifestChecksum>,
    /// Test the page headers alone, for a cluster without checksums
    #[arg(long, conflicts_with = "checksums_only")]
    pub headers_only: bool,
    /// Test the checksums alone, for pages whose headers the server would refuse
    #[arg(long)]
    pub checksums_only: bool,
    #[command(flatten)]
    pub sizes: SizeArgs,
    /// Exit 0 where the only failing pages of a backup are those that WAL replay should rewrite,
    /// and the WAL was not checked
    #[arg(long)]
    pub trust_replay: bool,
    /// Where a backup without a manifest ended, such as 0/3000158
    #[arg(long, value_name = "LSN", value_parser = lsn)]
    pub end_lsn: Option<u64>,
    /// Treat the cluster as running, for a server in another container or on another host
    #[arg(long)]
    pub live: bool,
    /// How long a page of a running cluster must stay wrong to count as damaged
    #[arg(long, value_name = "MS", default_value_t = RECHECK_MS)]
    pub recheck_ms: u64,
    #[command(flatten)]
    pub repository: RepositoryArgs,
    #[command(flatten)]
    pub unattended: UnattendedArgs,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Repositories")]
pub struct RepositoryArgs {
    /// Check only the backup with this label, or the newest one with `latest`
    #[arg(long, value_name = "LABEL")]
    pub backup: Option<String>,
    /// A file with the passphrase of an encrypted pgBackRest repository [default:
    /// $PGBACKREST_REPO1_CIPHER_PASS]
    #[arg(long, value_name = "FILE")]
    pub passphrase_file: Option<PathBuf>,
    /// The address of the S3 service [default: $AWS_ENDPOINT_URL, or Amazon's]
    #[arg(long, value_name = "URL")]
    pub endpoint_url: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Unattended runs")]
pub struct UnattendedArgs {
    /// Keep the progress and the findings in this file, and go on from where the last run stopped
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["filenode", "database", "table", "pages_only", "checksums_only"])]
    pub state: Option<PathBuf>,
    /// Stop after this long, such as 2h or 90min
    #[arg(long = "for", value_name = "TIME", requires = "state", value_parser = humantime::parse_duration)]
    pub time_limit: Option<Duration>,
    /// Read an unchanged file of a repository or a WAL archive again after this long [default: 7d]
    #[arg(long, value_name = "TIME", requires = "state", value_parser = humantime::parse_duration)]
    pub recheck_after: Option<Duration>,
    /// Write the outcome to this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    pub prometheus: Option<PathBuf>,
}

impl VerifyArgs {
    /// The OIDs and the names among the databases. Commas part them, except in a name that is given
    /// in double quotes, which is also how to give a name that is a number.
    pub fn databases(&self) -> Result<(Vec<u32>, Vec<&OsStr>), String> {
        let (mut oids, mut names) = (Vec::new(), Vec::new());
        for list in self.database.iter().map(|it| it.as_bytes().trim_ascii()) {
            if let [b'"', name @ .., b'"'] = list {
                names.push(OsStr::from_bytes(name));
                continue;
            }
            for item in
                list.split(|&byte| byte == b',').map(|it| OsStr::from_bytes(it.trim_ascii()))
            {
                match item.to_str().and_then(|text| text.parse().ok()) {
                    Some(oid) => oids.push(oid),
                    None if item.is_empty() => {
                        return Err("--database needs a name or an OID".into());
                    }
                    None => names.push(item),
                }
            }
        }
        Ok((oids, names))
    }

    /// What to test in each page, and its name in the JSON.
    pub fn check(&self) -> (Check, &'static str) {
        match (self.headers_only, self.checksums_only) {
            (true, _) => (Check::HeaderOnly, "headers_only"),
            (_, true) => (Check::ChecksumOnly, "checksums_only"),
            _ => (Check::Full, "full"),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadingArgs {
    /// The most bytes to read per second, such as 50M; k, M and G are powers of 1024
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    pub max_rate: Option<NonZeroU64>,
    /// Read everything from the device, even what the operating system has cached
    #[arg(long)]
    pub direct: bool,
    /// Leave what is read in the operating system's cache, which otherwise stays as it was
    #[arg(long, conflicts_with = "direct")]
    pub buffered: bool,
    /// How to read: in each job (sync), on I/O threads (worker), or through io_uring
    #[arg(long, value_name = "METHOD", default_value = "auto", value_parser = method())]
    pub io: Method,
    /// Where to test pages: in each job (backend), on the I/O threads (worker), or in a thread pool
    #[arg(long, value_name = "PLACE", default_value = "auto", value_parser = placement())]
    pub placement: Placement,
    /// Read and test where --io and --placement say, even where that is slower
    #[arg(long)]
    pub strict_placement: bool,
    /// A fixed number of I/O threads, for the worker method [default: as needed]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub io_workers: Option<u16>,
    /// The most reads in flight per job [default: 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub depth: Option<u16>,
    /// Show how the files were read
    #[arg(long)]
    pub stats: bool,
}

#[derive(Args)]
pub struct SwitchArgs {
    /// The data directory, or a Debian configuration directory [default: $PGDATA]
    #[arg(value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The same as DIR
    #[arg(short = 'D', long, value_name = "DIR", conflicts_with = "data_dir")]
    pub pgdata: Option<PathBuf>,
    /// Say what would be done, and write nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// How data is made durable before the setting changes
    #[arg(long, value_name = "METHOD", value_enum, default_value_t = SyncMethod::Fsync)]
    pub sync_method: SyncMethod,
    /// Do not wait for the disk: a power failure soon after can ruin the cluster
    #[arg(short = 'N', long, conflicts_with = "sync_method")]
    pub no_sync: bool,
    #[command(flatten)]
    pub common: CommonArgs,
    /// Print one JSON object on a line for each finding as it is made, and then one for the summary
    #[arg(long, conflicts_with = "json")]
    pub json_lines: bool,
}

#[derive(Args)]
pub struct EnableArgs {
    #[command(flatten)]
    pub switch: SwitchArgs,
    /// What to do about bad page headers, partial pages and missing segments
    #[arg(long, value_name = "ACTION", value_enum, default_value_t = OnDamage::Refuse)]
    pub on_damage: OnDamage,
    /// The most findings to list; the counts stay exact [default: 1000, or all as JSON lines]
    #[arg(long, value_name = "N")]
    pub max_report: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SyncMethod {
    /// Sync each file
    Fsync,
    /// Sync each file system (Linux)
    Syncfs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OnDamage {
    /// Leave checksums off, and exit 1
    Refuse,
    /// Leave the damaged pages as they are, and turn checksums on
    Skip,
    /// Give the damaged pages a checksum too, and turn checksums on
    Stamp,
}

#[derive(Args)]
pub struct BenchArgs {
    /// A data directory, a directory in it, or a relation file; it is only read [default: $PGDATA]
    pub path: Option<PathBuf>,
    /// The same as PATH
    #[arg(short = 'D', long, value_name = "DIR", conflicts_with = "path")]
    pub pgdata: Option<PathBuf>,
    /// The most to read in each trial
    #[arg(long, value_name = "BYTES", default_value = "1G", value_parser = bytes)]
    pub size: NonZeroU64,
    /// The longest that each trial may take
    #[arg(long, value_name = "MS", default_value = "400")]
    pub trial_ms: NonZeroU32,
    /// How many trials each setting gets; the median counts
    #[arg(long, value_name = "N", default_value = "3")]
    pub rounds: NonZeroUsize,
    #[command(flatten)]
    pub sizes: SizeArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

fn lsn(text: &str) -> Result<u64, String> {
    let lsn = pagesum::cluster::parse_lsn(text.trim());
    lsn.ok_or_else(|| "give an LSN as PostgreSQL prints it, such as 0/3000158".into())
}

fn method() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::ALL.iter().map(|method| method.name()))
        .try_map(|name| name.parse::<Method>())
}

fn manifest_checksum() -> impl TypedValueParser<Value = ManifestChecksum> {
    let all = || ManifestChecksum::ALL.iter().copied();
    PossibleValuesParser::new(all().map(ManifestChecksum::name)).try_map(move |name| {
        all().find(|it| it.name().eq_ignore_ascii_case(&name)).ok_or("unknown")
    })
}

fn placement() -> impl TypedValueParser<Value = Placement> {
    PossibleValuesParser::new(Placement::ALL.iter().map(|placement| placement.name()))
        .try_map(|name| name.parse::<Placement>())
}

fn bytes(text: &str) -> Result<NonZeroU64, String> {
    let unit_at = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_at);
    let shift = match unit.to_ascii_lowercase().trim_end_matches("/s") {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    let amount = number.trim().parse::<f64>().ok().zip(shift);
    amount
        .and_then(|(number, shift)| NonZeroU64::new((number * f64::from(1 << shift)) as u64))
        .ok_or_else(|| "give a positive number of bytes, such as 8192, 64k, 50M or 1.5G".into())
}

fn page_size(text: &str) -> Result<PageSize, String> {
    let bytes = usize::try_from(bytes(text)?.get()).unwrap_or(usize::MAX);
    PageSize::new(bytes).map_err(|error| error.to_string())
}
