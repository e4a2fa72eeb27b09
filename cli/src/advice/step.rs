//! A step of advice, and how it is printed.

use std::path::{Path, PathBuf};

use pagesum::cluster::printable;
use pagesum_backups::is_s3;
use serde_json::{Value, json};

use super::evidence::Relation;

pub struct Plan {
    pub target: PathBuf,
    pub steps: Vec<Step>,
}

pub struct Statement {
    pub sql: String,
    /// Whether it returns the statement to run, as for psql's `\gexec`.
    pub gexec: bool,
}

impl From<String> for Statement {
    fn from(sql: String) -> Self {
        Self { sql, gexec: false }
    }
}

impl From<&str> for Statement {
    fn from(sql: &str) -> Self {
        sql.to_owned().into()
    }
}

/// It has commands for a shell, or statements for one session, or neither.
#[derive(Default)]
pub struct Step {
    action: &'static str,
    text: String,
    shell: Vec<String>,
    statements: Vec<Statement>,
    database: Option<u32>,
    database_name: Option<String>,
    /// Whether it must run on a copy of the cluster.
    on_copy: bool,
    /// Whether the later steps apply even if a command of this one fails.
    may_fail: bool,
}

impl Step {
    pub fn new(action: &'static str, text: impl Into<String>) -> Self {
        Self { action, text: text.into(), ..Self::default() }
    }

    pub fn shell(self, commands: impl IntoIterator<Item = String>) -> Self {
        Self { shell: commands.into_iter().collect(), ..self }
    }

    /// The statements run in the database of `relation`.
    pub fn sql(self, relation: &Relation, all: impl IntoIterator<Item = Statement>) -> Self {
        // A name that the server returns must come back to it unchanged, and our own text is UTF-8.
        let (mut statements, mut encoding) = (Vec::new(), None);
        for statement in all {
            let needed = match statement.gexec {
                true => Some("SQL_ASCII"),
                false => (!statement.sql.is_ascii()).then_some("UTF8"),
            };
            if let Some(name) = needed.filter(|_| needed != encoding) {
                statements.push(format!("SET client_encoding = '{name}'").into());
                encoding = needed;
            }
            statements.push(statement);
        }
        let (database, database_name) = (relation.database, relation.names.database.clone());
        Self { statements, database, database_name, ..self }
    }

    pub fn sql_in_any_database(self, sql: String) -> Self {
        Self { statements: vec![sql.into()], database: Some(0), ..self }
    }

    pub fn action(&self) -> &'static str {
        self.action
    }

    pub fn is_on_copy(&self) -> bool {
        self.on_copy
    }

    pub fn has_commands(&self) -> bool {
        !self.shell.is_empty() || !self.statements.is_empty()
    }

    /// The database of the statements, unless a plain `psql` would connect to it.
    pub fn other_database(&self) -> Option<u32> {
        self.database.filter(|&oid| oid != 0 && self.database_name.as_deref() != Some("postgres"))
    }

    pub fn on_copy(self) -> Self {
        Self { on_copy: true, may_fail: true, ..self }
    }

    pub fn may_fail(self) -> Self {
        Self { may_fail: true, ..self }
    }

    /// `psql -d` would take a name with `=` in it for a connection string.
    fn connect(&self) -> Option<String> {
        match (&self.database_name, self.database) {
            _ if self.statements.is_empty() => None,
            (Some(name), _) => Some(format!("PGDATABASE={} psql", quote_printable(name))),
            (None, Some(0)) => Some("psql".into()),
            (None, _) => None,
        }
    }

    fn lines(&self, number: usize) -> Vec<String> {
        let mut commands: Vec<_> =
            self.shell.iter().cloned().chain(self.connect()).map(|it| format!("$ {it}")).collect();
        if commands.is_empty() && !self.statements.is_empty() {
            commands.push(match self.database {
                Some(oid) => format!("-- in the database with OID {oid} in pg_database"),
                None => "-- in the database that the file belongs to".into(),
            });
        }
        if self.on_copy {
            commands.insert(0, "# Point PGHOST and PGPORT at the copy for this session.".into());
        }
        for Statement { sql, gexec } in &self.statements {
            let end = if *gexec { r" \gexec" } else { ";" };
            commands.extend(format!("{sql}{end}").lines().map(String::from));
        }
        let commands = commands.into_iter().map(|line| format!("      {line}"));
        [format!("{number:2}. {}", self.text)].into_iter().chain(commands).collect()
    }
}

/// A path as one word for a shell. It is absolute, so that no command takes it for an option.
pub fn quote_path(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    quote_printable(&printable(
        std::path::absolute(path).ok().filter(|_| !is_s3(path)).as_deref().unwrap_or(path),
    ))
}

fn quote_printable(text: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-".contains(it);
    if text.chars().all(is_plain) {
        text.into()
    } else if text.contains(r"\x") {
        // The shell undoes exactly the escapes that `printable` makes.
        format!("$'{}'", text.replace('\'', r"\'"))
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

pub fn as_text(plans: &[Plan]) -> Vec<String> {
    let mut lines = Vec::new();
    for Plan { target, steps } in plans.iter().filter(|it| !it.steps.is_empty()) {
        lines.extend([String::new(), format!("What to do about {}:", printable(target))]);
        lines.extend(steps.iter().zip(1..).flat_map(|(step, number)| step.lines(number)));
    }
    lines
}

pub fn as_json(plans: &[Plan]) -> Value {
    let of_statement = |it: &Statement| json!({ "sql": it.sql, "gexec": it.gexec });
    let steps = plans.iter().flat_map(|plan| plan.steps.iter().map(move |step| (plan, step)));
    let of_step = |(plan, step): (&Plan, &Step)| {
        json!({
            "target": printable(&plan.target),
            "action": step.action,
            "text": step.text,
            "shell": step.shell,
            "connect": step.connect(),
            "database": step.database,
            "database_name": step.database_name,
            "statements": step.statements.iter().map(of_statement).collect::<Value>(),
            "on_copy": step.on_copy,
            "may_fail": step.may_fail,
        })
    };
    steps.map(of_step).collect()
}
