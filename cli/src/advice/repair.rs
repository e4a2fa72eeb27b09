//! The repair of a primary, in an order in which each step finds what it needs.
//!
//! First the data is saved, from memory if the server runs. Then the catalogs' indexes and the
//! statistics are rebuilt, which every statement needs; then the tables; and then what is computed
//! from the tables: indexes, materialized views and sequences.

use std::collections::BTreeSet;

use pagesum::cluster::RelationKind;

use super::evidence::Relation;
use super::sql::{self, Name};
use super::step::{Statement, Step, quote_path};
use super::subject::{Situation, Subject};
use super::table::{Kind, Table, is_toast_index};
use super::{connections, rescue};

const PG_CLASS: u32 = 1259;

/// What a repair has to know of the check as a whole.
pub struct Context<'a> {
    /// Whether all the damaged tables are known.
    pub is_complete: bool,
    /// The options that another check of the cluster needs.
    pub flags: &'a [String],
    /// The name under which to save the damaged files. No other plan has it.
    pub archive: String,
}

struct Repair<'a> {
    context: &'a Context<'a>,
    subject: &'a Subject,
    tables: Vec<&'a Table<'a>>,
    is_running: bool,
    steps: Vec<Step>,
}

pub fn steps(subject: &Subject, tables: &[Table<'_>], context: &Context<'_>) -> Vec<Step> {
    let is_running = subject.situation == Situation::Running;
    let tables = tables.iter().collect();
    let mut it = Repair { context, subject, tables, is_running, steps: Vec::new() };
    // The rescue comes first, unless it changes the files, which hides damage from a later check.
    let saves_first = !is_running || it.parts().any(|it| it.has_lost_blocks);
    if saves_first {
        it.save_files();
        it.check_all();
    }
    it.fill_gaps();
    if is_running {
        it.copy_from_memory();
    }
    if !saves_first {
        it.save_files();
        it.check_all();
    }
    it.set_aside_hopeless();
    if it.tables.is_empty() {
        return connections::allow_during(it.steps);
    }
    if is_running {
        it.rewrite_from_memory();
    }
    it.salvage();
    if is_running {
        it.rewrite_what_is_left_in_memory();
    }
    it.start_with_sound_catalogs();
    it.rewrite_tables();
    if is_running {
        it.put_back();
    }
    it.rebuild_the_rest();
    let text = "Run CHECKPOINT, check the cluster again, and take a new backup. Find out what \
                caused the damage, as failing hardware will cause more.";
    let step = Step::new("check_again", text).shell(["psql -c CHECKPOINT".into(), it.verify()]);
    let mut steps = connections::allow_during(it.steps);
    steps.push(step);
    steps
}

fn has_lost_blocks(table: &Table<'_>) -> bool {
    table.with_lost_blocks().next().is_some()
}

fn reindex(index: &Relation) -> Option<Statement> {
    Name::of(index).map(|it| it.fill("REINDEX INDEX %s"))
}

impl<'a> Repair<'a> {
    fn parts(&self) -> impl Iterator<Item = &'a Relation> {
        self.tables.iter().flat_map(|it| &it.parts).copied()
    }

    fn verify(&self) -> String {
        let flags: String = self.context.flags.iter().map(|it| format!("{it} ")).collect();
        format!("pagesum verify {flags}{}", quote_path(&self.subject.root))
    }

    fn page_bytes(&self) -> usize {
        self.subject.first.as_ref().map_or(8192, |it| it.page_size.bytes())
    }

    fn add_shell(&mut self, step: Step, commands: Vec<String>) {
        self.steps.extend((!commands.is_empty()).then(|| step.shell(commands)));
    }

    /// Adds the step for each database in which there are statements, after `first`.
    fn add_sql(
        &mut self,
        step: impl Fn() -> Step,
        first: &[&str],
        statements: impl Fn(&Table<'a>) -> Vec<Statement>,
    ) {
        for tables in self.tables.chunk_by(|a, b| a.database() == b.database()) {
            let own: Vec<_> = tables.iter().flat_map(|it| statements(it)).collect();
            if !own.is_empty() {
                let all = first.iter().map(|&it| it.into()).chain(own);
                self.steps.push(step().sql(tables[0].parts[0], all));
            }
        }
    }

    /// The server takes a short segment for the end of its relation, so a rewrite would drop the rest.
    fn fill_gaps(&mut self) {
        let pages = self.subject.first.as_ref().map_or(0, |it| it.segment_pages);
        let bytes = u64::from(pages) * self.page_bytes() as u64;
        let gaps = self.parts().flat_map(|it| &it.gaps);
        let mut commands: Vec<_> =
            gaps.map(|path| format!("truncate -s {bytes} {}", quote_path(path))).collect();
        let missing = self.parts().flat_map(|it| &it.missing);
        commands.extend(missing.map(|path| format!("touch {}", quote_path(path))));
        let text = "If a missing file was only moved, put it back and check again. Otherwise, as \
                    the server's user, fill in what is missing, so that the server can open the \
                    relation and see the rows after a gap.";
        self.add_shell(Step::new("fill_files", text), commands);
    }

    fn copy_from_memory(&mut self) {
        let mut text = "As a superuser, copy the rows that the server can still read from the \
                        damaged blocks into the schema pagesum_rescue, and note the value of any \
                        sequence."
            .to_owned();
        let needs_extension = |it: &Table<'_>| it.loss().is_some() && has_lost_blocks(it);
        let mut first = vec![sql::CREATE_SCHEMA];
        if self.tables.iter().any(|it| needs_extension(it)) {
            text += " The server does not see its buffers past the end of a file, so this first \
                     extends the files that were cut with empty pages. A later check may then \
                     miss the damage, so keep these steps and finish them.";
            first.extend(rescue::LIST_CACHED_BLOCKS);
        }
        let page_bytes = self.page_bytes();
        let step = || Step::new("rescue", &text).may_fail();
        self.add_sql(step, &first, |table| {
            let cut = table.with_lost_blocks().filter(|_| needs_extension(table));
            let mut statements: Vec<_> = cut.filter_map(Name::of).map(rescue::extend).collect();
            match (table.kind, table.heap().and_then(|it| Some((it, it.blocks()?)))) {
                (Kind::Table, Some((heap, blocks))) => {
                    statements.extend(rescue::copy_rows(table.name, heap, &blocks, page_bytes));
                }
                (Kind::Sequence, Some(_)) => {
                    statements.push(table.name.fill("SELECT last_value FROM %s"));
                }
                _ => {}
            }
            statements
        });
    }

    fn save_files(&mut self) {
        let tables = self.tables.iter().filter(|it| it.loss().is_some());
        let parts = tables.flat_map(|it| it.heap().into_iter().chain(it.toast()));
        let files: Vec<_> = parts.flat_map(|it| &it.files).map(quote_path).collect();
        // With `set -C`, the shell refuses to overwrite a file.
        let command = format!("(set -C; tar -cf - {} > {})", files.join(" "), self.context.archive);
        let text = "Save the damaged files, as the repair discards them. If you have the space, copy \
                    the whole cluster too.";
        let commands = Vec::from_iter((!files.is_empty()).then_some(command));
        self.add_shell(Step::new("save_files", text), commands);
    }

    fn check_all(&mut self) {
        if self.subject.is_partial && self.context.is_complete && !self.tables.is_empty() {
            let text = "Only a part of the cluster was checked. Check all of it, and if that finds \
                        more damage or offers a repair, follow its advice instead of the steps below.";
            self.steps.push(Step::new("check_all", text).shell([self.verify()]).may_fail());
        }
    }

    /// Leaves only the tables that can be repaired safely, and says what to do about the others.
    fn set_aside_hopeless(&mut self) {
        if !self.context.is_complete {
            let text = "Too many relations are damaged to repair them one by one. Check the \
                        storage, dump what can still be read, and restore the cluster from a backup.";
            self.steps.push(Step::new("restore", text));
            return self.tables.clear();
        }
        let is_broken_catalog = |it: &Table<'_>| it.kind == Kind::Catalog && it.has_lost_data();
        let broken: BTreeSet<_> =
            self.tables.iter().filter(|it| is_broken_catalog(it)).map(|it| it.database()).collect();
        for table in std::mem::take(&mut self.tables) {
            let loss = table.loss().map(|it| it + " ").unwrap_or_default();
            if is_broken_catalog(table) {
                let text = "A system catalog cannot do without its rows. If the server has the \
                            pages in memory, this rewrites the catalog; then check again.";
                let step = Step::new("rewrite_from_memory", text).may_fail();
                let rewrite = [table.name.fill("VACUUM FULL %s")];
                let is_cached = self.is_running && table.parts.iter().all(|it| !it.has_lost_blocks);
                self.steps.extend(is_cached.then(|| step.sql(table.parts[0], rewrite)));
                let text = "A system catalog cannot be repaired safely. Dump what can still be read \
                            with pg_dump, and restore the cluster from a backup or a standby.";
                self.steps.push(Step::new("restore", loss + text));
            } else if table.parts.iter().any(|it| it.is_beyond_repair) {
                let text =
                    format!("Restore {} from a backup: it has no safe repair.", table.describe());
                self.steps.push(Step::new("restore", loss + &text));
            } else if broken.contains(&table.database())
                || broken.contains(&Some(0))
                || self.subject.may_lack_segments && table.parts.iter().any(|it| it.has_lost_blocks)
            {
                self.steps.extend(table.loss().map(|it| Step::new("assess", it)));
            } else {
                self.tables.push(table);
            }
        }
    }

    fn rewrite_from_memory(&mut self) {
        let text = "Try to rewrite each table from memory, which locks it meanwhile. Where this \
                    succeeds, nothing is lost, and you can skip the later steps for that table. \
                    Where it fails, it changes nothing.";
        let step = || Step::new("rewrite_from_memory", text).may_fail();
        self.add_sql(step, &[], |table| {
            let is_possible =
                table.kind == Kind::Table && table.has_lost_data() && !has_lost_blocks(table);
            Vec::from_iter(is_possible.then(|| table.name.fill("VACUUM FULL %s")))
        });
    }

    /// Empty pages raise no error, so this can lose rows, on the standbys too. It therefore comes
    /// after the advice to recover from a standby, but before any restart.
    fn rewrite_what_is_left_in_memory(&mut self) {
        let text = "Try to rewrite each table that has lost blocks, which locks it meanwhile. This \
                    keeps the rows that are still in memory, and gives up the others in those \
                    blocks. Where it succeeds, you can skip the next rewrite of that table.";
        let step = || Step::new("rewrite_from_memory", text).may_fail();
        self.add_sql(step, &[], |table| {
            let is_due = table.kind == Kind::Table && has_lost_blocks(table);
            Vec::from_iter(is_due.then(|| table.name.fill("VACUUM FULL %s")))
        });
    }

    /// A page that is read with `ignore_checksum_failure` stays in memory as if it were sound, and
    /// may be written with a right checksum. So that is done only on a copy.
    fn salvage(&mut self) {
        for table in &self.tables {
            let Some(loss) = table.loss() else { continue };
            let heap = table.heap().filter(|it| table.kind == Kind::Table && it.has_readable_page);
            let Some((heap, blocks)) = heap.and_then(|it| Some((it, it.blocks()?))) else {
                self.steps.push(Step::new("assess", loss));
                continue;
            };
            let text = "Some of them may be legible, with wrong values. Read them only on a COPY of \
                        the cluster, as this can crash the server or hide the damage.";
            let statements = [
                "SET ignore_checksum_failure = on".into(),
                "SET zero_damaged_pages = on".into(),
                sql::select_rows(table.name, &blocks),
            ];
            let mut text = format!("{loss} {text}");
            if self.subject.situation == Situation::Crashed {
                text += " If recovery fails on the copy, start it with the two settings below and \
                         ignore_invalid_pages on.";
            }
            let step = Step::new("salvage", text);
            self.steps.push(step.sql(heap, statements).on_copy());
        }
        let text = "If you have a sound standby, or a backup with all the WAL since, recover from \
                    that, which loses nothing. Otherwise go on: the next steps give up the lost \
                    data to make the rest readable.";
        let has_loss = self.tables.iter().any(|it| it.loss().is_some());
        self.steps.extend(has_loss.then(|| Step::new("prefer_restore", text)));
    }

    fn start_with_sound_catalogs(&mut self) {
        if !self.is_running {
            let maps = self.parts().flat_map(|it| &it.maps).map(quote_path);
            let commands = maps.map(|map| format!("rm -f {map} {map}.*")).collect();
            let text = "Remove the damaged free space and visibility maps. They hold no data.";
            self.add_shell(Step::new("remove_maps", text), commands);
        }
        let is_indexed_catalog =
            |it: &Table<'_>| it.kind == Kind::Catalog && !it.indexes().is_empty();
        // Before PostgreSQL 13, a session cannot allow itself to truncate a catalog.
        let is_old = self.subject.first.as_ref().is_some_and(|it| it.major_version < Some(13));
        let needs_option = is_old && self.tables.iter().any(|it| it.kind == Kind::Statistics);
        let needs_restart = needs_option || self.tables.iter().any(|it| is_indexed_catalog(it));
        let data_dir = quote_path(&self.subject.root);
        let (start, stop) =
            (format!("pg_ctl start -D {data_dir}"), format!("pg_ctl stop -D {data_dir}"));
        let options = if needs_option { "'-P -O'" } else { "-P" };
        if self.subject.situation == Situation::Crashed {
            let text = "Keep applications away, and let crash recovery run. It fails at an invalid \
                        page if the WAL changes that page and has no image of it, as when \
                        full_page_writes was off. Only then, the second half of the first command \
                        recovers without the changes to such pages.";
            let skip = "'-c zero_damaged_pages=on -c ignore_invalid_pages=on'";
            let commands = [format!("{start} || {start} -o {skip}"), stop.clone()];
            self.steps.push(Step::new("recover", text).shell(commands));
        }
        if needs_restart {
            let text = "Keep applications away, and start the server so that it ignores the \
                        indexes of the system catalogs.";
            let commands = self.is_running.then(|| stop.clone()).into_iter();
            let commands = commands.chain([format!("{start} -o {options}")]);
            self.steps.push(Step::new("start", text).shell(commands));
        } else if !self.is_running {
            let text = "Keep applications away, and start the server as you usually do.";
            self.steps.push(Step::new("start", text).shell([start.clone()]));
        }

        // Rebuilding an index of another catalog adds entries to those of pg_class.
        let step = || Step::new("reindex_catalogs", "Rebuild the indexes of the system catalogs.");
        for is_first in [true, false] {
            self.add_sql(step, &[], |table| {
                let is_due = is_indexed_catalog(table) && (table.name.oid == PG_CLASS) == is_first;
                Vec::from_iter(is_due.then(|| table.name.fill("REINDEX TABLE %s")))
            });
        }
        let text = "Discard the planner's statistics. They are collected again below.";
        let allow = (!is_old).then_some("SET allow_system_table_mods = on");
        self.add_sql(
            || Step::new("discard_statistics", text),
            allow.as_slice(),
            |table| {
                Vec::from_iter(
                    (table.kind == Kind::Statistics).then(|| table.name.fill("TRUNCATE %s")),
                )
            },
        );
        if needs_restart {
            let step = Step::new("restart", "Stop the server, and start it as you usually do.");
            self.steps.push(step.shell([stop, start]));
        }
    }

    fn rewrite_tables(&mut self) {
        for table in self.tables.iter().filter(|it| it.kind == Kind::Table && it.has_lost_data()) {
            let mut text = format!(
                "Rewrite {} without the damaged pages. This locks the table and rebuilds its indexes.",
                table.describe()
            );
            let mut statements = vec!["SET zero_damaged_pages = on".into()];
            let indexes = table.indexes().into_iter();
            if let Some(toast) = table.toast().and_then(Name::of) {
                text += " A row that has lost a long value is moved, with its other values, to \
                         pagesum_rescue.incomplete_rows. End all older transactions first.";
                statements.push(toast.fill("REINDEX TABLE %s"));
                // The planner reads the first block of every index.
                let blocks_planner = |it: &&Relation| {
                    !is_toast_index(it) && it.blocks().is_some_and(|it| it.ranges[0].start == 0)
                };
                statements.extend(indexes.filter(blocks_planner).filter_map(reindex));
                statements.extend(sql::move_incomplete_rows(table.name));
            } else {
                statements.extend(indexes.filter(|it| is_toast_index(it)).filter_map(reindex));
            }
            statements.push(table.name.fill("VACUUM FULL %s"));
            statements.push("RESET zero_damaged_pages".into());
            text += " Foreign keys that refer to the lost rows are left dangling, and the server does \
                     not report them. Restore those rows from a backup or from what you have \
                     salvaged, leaving out any that the table has, or correct the rows that refer \
                     to them.";
            self.steps.push(Step::new("rewrite_table", text).sql(table.parts[0], statements));
        }
    }

    fn put_back(&mut self) {
        let text = "Put back the rescued rows that their table no longer has, without firing \
                    triggers. Rows are compared by all their values, so first delete from \
                    pagesum_rescue any that an application has changed or deleted since the rescue. \
                    In a table without a key, a row that equals a remaining one is not put back.";
        let step = || Step::new("put_back", text);
        self.add_sql(step, &[], |table| {
            let heap = table.heap().filter(|_| table.kind == Kind::Table);
            Vec::from_iter(heap.map(|heap| rescue::put_back(table.name, heap)))
        });
    }

    fn rebuild_the_rest(&mut self) {
        let is_intact = |it: &Table<'_>| {
            !it.has_lost_data()
                && matches!(it.kind, Kind::Table | Kind::MaterializedView | Kind::Catalog)
        };
        let step = || Step::new("reindex", "Rebuild the damaged indexes. No data is lost.");
        self.add_sql(step, &[], |table| {
            let is_due = is_intact(table) && table.kind != Kind::Catalog;
            table.indexes().into_iter().filter(|_| is_due).filter_map(reindex).collect()
        });

        let is_running = self.is_running;
        let text = "Rebuild the damaged maps and init forks. No data is lost. VACUUM FULL locks \
                    the table.";
        self.add_sql(
            || Step::new("rebuild_forks", text),
            &[],
            |table| {
                let heaps =
                    table.parts.iter().filter(|it| it.names.kind != Some(RelationKind::Index));
                let mut heaps = heaps.peekable();
                if !is_intact(table) || heaps.peek().is_none() {
                    return Vec::new();
                }
                // A map can be removed only while the server is stopped.
                let needs_rewrite = is_running || heaps.any(|it| it.has_bad_init_fork);
                vec![table.name.fill(if needs_rewrite { "VACUUM FULL %s" } else { "VACUUM %s" })]
            },
        );

        let step = || Step::new("refresh", "Compute the damaged materialized views again.");
        self.add_sql(step, &[], |table| {
            let is_due = table.kind == Kind::MaterializedView && table.has_lost_data();
            Vec::from_iter(is_due.then(|| table.name.fill("REFRESH MATERIALIZED VIEW %s")))
        });

        for table in self.tables.iter().filter(|it| it.kind == Kind::Sequence) {
            let text = format!(
                "Give the sequence {} a new file. It continues after the last number in the \
                 columns that use it, and is left at its limit if they have none. If it has handed \
                 out later numbers, correct it with setval.",
                table.describe()
            );
            let statements = sql::replace_sequence(table.name);
            self.steps.push(Step::new("replace_sequence", text).sql(table.parts[0], statements));
        }

        let step = || Step::new("analyze", "Collect the planner's statistics again.");
        self.add_sql(step, &[], |table| {
            Vec::from_iter((table.kind == Kind::Statistics).then(|| "ANALYZE".into()))
        });
    }
}
