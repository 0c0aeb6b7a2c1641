"""DuckDB: with_duckdb.py words|count|sort DIR."""

import sys

import duckdb
from serve import serve

QUERIES = {
    "words": "SELECT word, count(*) FROM (SELECT unnest(split(line, ' ')) word FROM lines) GROUP BY 1 ORDER BY 1",
    "count": "SELECT line, count(*) FROM lines GROUP BY 1 ORDER BY 1",
    "sort": "SELECT line FROM lines ORDER BY 1",
}
PLAIN = "delim '\t', quote '', escape '', header false"


def main(query: str, directory: str) -> None:
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    options = "delim = '\t', quote = '', escape = '', header = false, auto_detect = false"
    database.execute(f"CREATE VIEW lines AS FROM read_csv('{directory}/*', columns = {{line: 'VARCHAR'}}, {options})")

    def work(output: str) -> None:
        database.execute(f"COPY ({QUERIES[query]}) TO '{output}' (format csv, {PLAIN})")

    serve(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
