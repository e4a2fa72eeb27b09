"""Random work on a primary, with a record of the contents after each transaction."""

import contextlib
from collections.abc import Callable
from enum import IntEnum
from random import Random

from .contents import Contents, read_contents, read_tables, user_databases
from .server import Server
from .session import Refused, Session

# Each kind of index has a column of its own, so that the oracle can choose the index to scan.
INDEXED = {
    "btree": "n",
    "hash": "bucket",
    "gist": "spot",
    "spgist": "place",
    "gin": "tags",
    "brin": "stamp",
}
ROWS = (
    "SELECT n, md5(n::text) note, n % 50 bucket, point(n, n) spot, point(n, -n) place, "
    "ARRAY[n % 9, n] tags, n stamp FROM generate_series(1, {rows}) n"
)
MOVE_DATABASE = "ALTER DATABASE SET TABLESPACE"
TABLES = ("t0", "t1", "t2", "größe")
TOAST = "INSERT INTO {t} (note) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 900) n"
MULTIXACT = (
    "BEGIN; SELECT FROM {t} WHERE n < 40 FOR KEY SHARE; SAVEPOINT s; "
    "UPDATE {t} SET note = 'shared' WHERE n BETWEEN 1 AND 20; COMMIT"
)
INDEXES = [f"CREATE INDEX {{t}}_{it} ON {{t}} USING {it} ({INDEXED[it]})" for it in INDEXED]

# Each entry changes the contents in at most one transaction, so that every point in the WAL has
# contents that were recorded. Many of them fail at times, which is work too.
TABLE_WORK = [
    f"INSERT INTO {{t}} {ROWS}",
    f"INSERT INTO {{t}} {ROWS}; VACUUM {{t}}",
    TOAST,
    MULTIXACT,
    *INDEXES,
    "COPY {t} (n) FROM PROGRAM 'seq 3000'",
    "BEGIN; TRUNCATE {t}; COPY {t} (n) FROM PROGRAM 'seq 2000' (FREEZE); COMMIT",
    "BEGIN; COPY {t} (n) FROM PROGRAM 'seq 2000'; ROLLBACK",
    "UPDATE {t} SET n = n + 1 WHERE n % 20 = 0",
    "DELETE FROM {t} WHERE n > 100; VACUUM {t}",
    "VACUUM {t}",
    "VACUUM (FREEZE, ANALYZE) {t}",
    "VACUUM FULL {t}",
    "TRUNCATE {t}",
    "DROP TABLE {t}",
    "ALTER TABLE {t} SET LOGGED",
    "ALTER TABLE {t} SET UNLOGGED",
    "ALTER TABLE {t} SET TABLESPACE {space}",
    "CREATE INDEX CONCURRENTLY {t}_concurrent ON {t} (n)",
    "CREATE UNIQUE INDEX CONCURRENTLY {t}_invalid ON {t} ((n * 0)); DROP INDEX {t}_invalid",
    "REINDEX TABLE CONCURRENTLY {t}",
    "BEGIN; DROP TABLE {t}; CREATE TABLE {t} AS SELECT 1 n; ROLLBACK",
    "BEGIN; SAVEPOINT s; CREATE TABLE never AS SELECT 1; ROLLBACK TO s; COMMIT",
    "CREATE SEQUENCE IF NOT EXISTS {t}_numbers; SELECT nextval('{t}_numbers')",
    "CREATE TEMP TABLE mine AS SELECT generate_series(1, 2000); VACUUM mine",
    "VACUUM FULL pg_class",
    "VACUUM FULL pg_index, pg_namespace",
    "VACUUM pg_class, pg_type",
]
CLUSTER_WORK = [
    *["CHECKPOINT", "SELECT pg_switch_wal()"] * 2,
    "BEGIN; CREATE TABLE {p} AS SELECT generate_series(1, 999); PREPARE TRANSACTION '{p}'",
    "BEGIN; DROP TABLE {p}; PREPARE TRANSACTION '{p}'",
    "COMMIT PREPARED '{p}'",
    "ROLLBACK PREPARED '{p}'",
    "CREATE MATERIALIZED VIEW totals AS SELECT generate_series(1, 999)",
    "REFRESH MATERIALIZED VIEW totals",
    "VACUUM FULL pg_database",
    "SELECT pg_create_physical_replication_slot('physical')",
    "SELECT pg_create_logical_replication_slot('logical', 'pgoutput')",
    "SELECT pg_replication_origin_create('origin'), pg_replication_origin_advance('origin', '0/1')",
]


class Scope(IntEnum):
    """How much the work may change. The second scope includes the first."""

    # Changing tables, creating and dropping databases, and creating in-place tablespaces.
    DATABASES = 1
    # Moving databases and dropping tablespaces. Replay of a move copies the old directory as it
    # then is, so a backup that spans the move, or a recovery that repeats it, can lose data.
    MOVES = 2


class Workload:
    def __init__(
        self, server: Server, rng: Random, states: list[Contents], note: Callable[[str, str], None]
    ) -> None:
        self._server, self._rng, self._states, self._note = server, rng, states, note
        self._sessions: dict[str, Session] = {}

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    def populate(self) -> None:
        """Creates one of everything, so that even a short history has every kind of file."""
        everything = [f"CREATE TABLE {{t}} AS {ROWS}", TOAST, *INDEXES, "VACUUM {t}", MULTIXACT]
        for entry in [*everything, "CREATE SEQUENCE {t}_numbers"]:
            self._on_table("postgres", "t0", entry)
        self._on_table("postgres", "t1", f"CREATE UNLOGGED TABLE {{t}} AS {ROWS}")
        self._on_table("postgres", "t1", INDEXES[0])
        self._on_table("postgres", "t2", f"CREATE TABLE {{t}} TABLESPACE {{space}} AS {ROWS}")

    def step(self, scope: Scope) -> None:
        kind = self._rng.random()
        if kind < 0.16:
            self._database_step(scope)
        elif kind < 0.36:
            entry = self._rng.choice(CLUSTER_WORK)
            self._execute("postgres", entry.format(p=f"prepared{self._rng.randrange(2)}"))
            if "PREPARE" in entry or "VIEW" in entry:
                self._states.append(read_contents(self._server))
        else:
            self._table_step()

    def _table_step(self) -> None:
        database = self._rng.choice(["postgres", *user_databases(self._session("postgres"))])
        table = self._rng.choice(TABLES)
        entry = self._rng.choice(TABLE_WORK)
        if f"table {database}.{table}" not in self._states[-1]:
            entry = f"CREATE {self._rng.choice(['', '', 'UNLOGGED '])}TABLE {{t}} AS {ROWS}"
        self._on_table(database, table, entry)

    def _on_table(self, database: str, table: str, entry: str) -> None:
        rows = self._rng.choice([300, 600, 1200])
        self._execute(database, entry.format(t=table, rows=rows, space=self._tablespace()))
        others = {k: it for k, it in self._states[-1].items() if k != f"table {database}.{table}"}
        self._states.append(others | read_tables(self._session(database), database, table))

    def _database_step(self, scope: Scope) -> None:
        self.close()
        rng, space = self._rng, self._tablespace()
        name = rng.choices(["shop", "other"], [5, 1])[0]
        kind = rng.random()
        if kind < 0.15:
            self._event("CREATE TABLESPACE, in place", "CREATE TABLESPACE inside LOCATION ''")
        elif kind < 0.27 and scope >= Scope.MOVES and space != "pg_default":
            self._drop_tablespace(space)
        elif f"database {name}" not in self._states[-1]:
            strategy = rng.choice(["file_copy", "wal_log"]) if self._server.major >= 15 else ""
            clauses = rng.choice(["", "", " TEMPLATE template0 ENCODING LATIN1"])
            clauses += f" STRATEGY {strategy}" * bool(strategy)
            sql = f"CREATE DATABASE {name} TABLESPACE {space}{clauses}"
            if self._event(f"CREATE DATABASE, {strategy or 'file_copy'}", sql):
                self._on_table(name, "t0", f"CREATE TABLE {{t}} AS {ROWS}")
        elif kind < 0.8 and scope >= Scope.MOVES:
            self._move_database(name)
        elif kind >= 0.8:
            self._event("DROP DATABASE", f"DROP DATABASE {name}")

    def _move_database(self, name: str) -> None:
        elsewhere = self._session("postgres").column(
            f"SELECT spcname FROM pg_tablespace t, pg_database WHERE datname = '{name}' "
            "AND t.oid <> dattablespace AND spcname <> 'pg_global' ORDER BY 1"
        )
        if elsewhere:
            sql = f"ALTER DATABASE {name} SET TABLESPACE {self._rng.choice(elsewhere)}"
            self._event(MOVE_DATABASE, sql)

    def _drop_tablespace(self, space: str) -> None:
        for database in user_databases(self._session("postgres")):
            sql = f"ALTER TABLE ALL IN TABLESPACE {space} SET TABLESPACE pg_default"
            self._execute(database, sql)
        self.close()
        self._event("DROP TABLESPACE", f"DROP TABLESPACE {space}")

    def _event(self, name: str, sql: str) -> bool:
        if succeeded := self._execute("postgres", sql):
            self._note(name, "")
            self._states.append(read_contents(self._server))
        return succeeded

    def _tablespace(self) -> str:
        sql = "SELECT spcname FROM pg_tablespace WHERE spcname <> 'pg_global' ORDER BY 1"
        return self._rng.choice(self._session("postgres").column(sql))

    def _execute(self, database: str, entry: str) -> bool:
        session, outcome = self._session(database), ""
        try:
            for statement in entry.split("; "):
                session.rows(statement)
        except Refused as error:
            outcome = f"  -- {error}"
            session.rows("ROLLBACK")
        self._note("", f"{database}: {entry}{outcome}")
        return not outcome

    def _session(self, database: str) -> Session:
        if database not in self._sessions:
            self._sessions[database] = self._server.connect(database)
            # Only a prepared transaction holds a lock for long, and it never lets go.
            self._sessions[database].rows("SET lock_timeout = 200")
        return self._sessions[database]


def begin_unfinished_work(server: Server) -> Session:
    """Opens a transaction that has created and written files. The caller must not commit it."""
    session = server.connect()
    with contextlib.suppress(Refused):
        session.rows(f"BEGIN; CREATE TABLE unfinished AS {ROWS.format(rows=1500)}")
        session.rows("CREATE TEMP TABLE mine AS TABLE unfinished; DELETE FROM t0; TRUNCATE t2")
    return session
