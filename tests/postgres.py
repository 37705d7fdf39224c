"""PostgreSQL for tests. With MEMDOCK_TEST_POSTGRES set to a cluster's URL, as
`scripts/with-postgres` does, every test server keeps its ledger in a new database there."""

import os
import uuid

POSTGRES = os.environ.get("MEMDOCK_TEST_POSTGRES")


def new_database():
    import psycopg

    name = f"memdock_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{POSTGRES.rpartition('/')[0]}/{name}"


def tables_holding(url, text):
    import psycopg

    with psycopg.connect(url) as connection:
        listed = "SELECT format('%I.%I', schemaname, relname) FROM pg_stat_user_tables"
        search = "SELECT 1 FROM {} whole WHERE strpos(whole::text, %s) > 0"
        tables = [name for (name,) in connection.execute(listed)]
        return [name for name in tables if connection.execute(search.format(name), [text]).rowcount]
