"""What a cluster holds: its databases, its prepared transactions, and a digest of each table."""

from .server import Server
from .session import Session

Contents = dict[str, str]

UNLOGGED = "unlogged "
# An interrupted DROP DATABASE leaves a connection limit of -2.
DATABASES = "SELECT datname FROM pg_database WHERE datconnlimit <> -2 ORDER BY 1"


def user_databases(session: Session) -> list[str]:
    return [name for name in session.column(DATABASES) if not name.startswith("template")]


def read_tables(session: Session, database: str, only: str = "%") -> Contents:
    contents = {}
    for name, persistence in session.rows(
        "SELECT relname, relpersistence FROM pg_class WHERE relkind IN ('r', 'm') "
        f"AND relnamespace = 'public'::regnamespace AND relname LIKE '{only}'"
    ):
        # A prepared transaction may hold a lock on these. The oracle reads them after it commits.
        digest = "present"
        if not name.startswith("prepared"):
            sql = f"SELECT count(*) || ' rows, hash ' || sum(hashtext(t::text)) FROM {name} t"
            digest = session.value(sql) or "no rows"
        contents[f"table {database}.{name}"] = UNLOGGED * (persistence == "u") + digest
    return contents


def read_contents(server: Server) -> Contents:
    with server.connect() as session:
        contents = {f"database {name}": "present" for name in session.column(DATABASES)}
        for name in session.column("SELECT gid FROM pg_prepared_xacts"):
            contents[f"transaction {name}"] = "prepared"
        databases = user_databases(session)
    for database in databases:
        with server.connect(database) as session:
            contents |= read_tables(session, database)
    return contents


def without_unlogged_rows(contents: Contents) -> Contents:
    return {key: UNLOGGED if it.startswith(UNLOGGED) else it for key, it in contents.items()}


def first_difference(found: Contents, known: Contents) -> str | None:
    for key in sorted(found.keys() | known.keys()):
        if found.get(key) != known.get(key):
            return f"{key}: {found.get(key, 'absent')}, instead of {known.get(key, 'absent')}"
    return None
