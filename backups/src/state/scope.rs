//! The names under which the state files what it knows. They are part of its format.
//!
//! Paths and labels are given as they are printed, so they have neither tabs nor line breaks.

/// The scopes of one server in a repository.
pub struct ServerScopes(String);

impl ServerScopes {
    pub fn new(path: &str) -> Self {
        Self(format!("{path}\n"))
    }

    /// What the scopes of its backups and its archives begin with.
    pub fn prefix(&self) -> &str {
        &self.0
    }

    pub fn backup(&self, label: &str) -> String {
        format!("{}{label}", self.0)
    }

    pub fn archive(&self, name: &str) -> String {
        format!("{}\nWAL {name}", self.0)
    }

    /// For the findings that belong to no backup. A check of one backup follows only a part of the
    /// archive, so its findings are kept apart.
    pub fn problems(&self, wanted: Option<&str>) -> String {
        format!("{}\t{}", self.0.trim_end(), wanted.unwrap_or_default())
    }
}

/// The scope of paths that are given one by one, and that of their WAL archive.
pub fn of_paths<'a>(paths: impl IntoIterator<Item = &'a String>) -> [String; 2] {
    let files = Vec::from_iter(paths.into_iter().map(String::as_str)).join("\t");
    let archive = format!("{files}\n\nWAL");
    [files, archive]
}
