"""Runs each line of its input in DuckDB, on one thread, and answers with the seconds."""

import sys
import time

import duckdb  # type: ignore[import-not-found, unused-ignore]


def main() -> None:
    connection = duckdb.connect(config={"threads": 1})
    for statement in sys.stdin:
        start = time.perf_counter()
        connection.execute(statement).fetchall()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
