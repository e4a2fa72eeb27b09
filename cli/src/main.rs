//! The `pagesum` program.

mod advice;
mod args;
mod audit;
mod backups;
mod bench;
mod console;
mod data_dir;
mod findings;
mod info;
mod json;
mod paths;
mod pg_checksums;
mod progress;
mod signals;
mod summary;
mod switch;
mod verify;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Cli, Command};
use console::Exit;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let called_as = arguments.first().and_then(|program| Path::new(program).file_name());
    let exit = if called_as.is_some_and(|name| name == "pg_checksums") {
        pg_checksums::run(&arguments[1..])
    } else if arguments.get(1).is_some_and(|command| command == "pg_checksums") {
        pg_checksums::run(&arguments[2..])
    } else {
        run(parse(&arguments).command).unwrap_or_else(|message| {
            console::error(message);
            Exit::Trouble
        })
    };
    signals::die_if_interrupted();
    ExitCode::from(exit as u8)
}

/// A usage error quotes what was given, so it is made from the printable arguments.
fn parse(arguments: &[OsString]) -> Cli {
    Cli::try_parse_from(arguments).unwrap_or_else(|error| {
        let harmless = Cli::try_parse_from(arguments.iter().map(pagesum::cluster::printable));
        harmless.err().unwrap_or(error).exit()
    })
}

fn run(command: Command) -> Result<Exit, String> {
    match command {
        Command::Verify(args) => verify::run(&args),
        Command::Enable(args) => switch::enable(&args),
        Command::Disable(args) => switch::disable(&args),
        Command::PgChecksums { arguments } => Ok(pg_checksums::run(&arguments)),
        Command::Bench(args) => bench::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Info { json } => Ok(info::run(json)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pagesum", &mut script);
            Ok(console::print(&String::from_utf8_lossy(&script), Exit::Success))
        }
        Command::Man => {
            let page = man_page().map_err(|error| error.to_string())?;
            Ok(console::print(&page, Exit::Success))
        }
    }
}

/// One page, with a section for each command.
fn man_page() -> std::io::Result<String> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let mut page = Vec::new();
    let man = clap_mangen::Man::new(program.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    for command in program.get_subcommands() {
        let (man, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        page += &format!(".SH \"PAGESUM {}\"\n", command.get_name().to_uppercase());
        page += &String::from_utf8_lossy(&section).replace("\n.SH ", "\n.SS ");
    }
    page += ".SH EXAMPLES\n";
    for (what, how) in args::EXAMPLES.concat() {
        page += &format!(".TP\n{what}:\n.B {}\n", how.replace('-', r"\-"));
    }
    let exit_status = format!("{}\n.PP\nFor audit: {}", args::EXIT_STATUS, args::AUDIT_EXIT_STATUS);
    let see_also = "pg_checksums(1), pg_verifybackup(1)";
    Ok(format!("{page}.SH \"EXIT STATUS\"\n{exit_status}\n.SH \"SEE ALSO\"\n{see_also}\n"))
}
