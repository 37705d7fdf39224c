"""PostgreSQL for tests. With MEMDOCK_TEST_POSTGRES set to a cluster's URL, as
`scripts/with-postgres` does, every test server keeps its ledger in a new database there."""

import os
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

POSTGRES = os.environ.get("MEMDOCK_TEST_POSTGRES")


def new_database():
    import psycopg

    name = f"memdock_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{POSTGRES.rpartition('/')[0]}/{name}"


@contextmanager
def reached(url, how):
    """The database's address, `directly` or `pooled` by a PgBouncer in transaction mode."""
    from tests.server import eventually

    if how == "directly":
        yield url
        return
    target = urlsplit(url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as folder:
        config, log = Path(folder, "pgbouncer.ini"), Path(folder, "log")
        config.write_text(
            f"[databases]\n* = host={target.hostname} port={target.port} "
            f"user={target.username} password={target.password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        as_user = ["-u", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        with log.open("w") as output:
            pooler = subprocess.Popen(["pgbouncer", *as_user, config], stderr=output)
        try:
            eventually(lambda: "process up" in log.read_text())
            yield url.replace(f":{target.port}/", f":{port}/")
        finally:
            pooler.kill()
            pooler.wait()


def tables_holding(url, pattern):
    import psycopg

    with psycopg.connect(url) as connection:
        listed = "SELECT format('%I.%I', schemaname, relname) FROM pg_stat_user_tables"
        search = "SELECT 1 FROM {} whole WHERE whole::text ~ %s"
        tables = [name for (name,) in connection.execute(listed)]
        return [t for t in tables if connection.execute(search.format(t), [pattern]).rowcount]
