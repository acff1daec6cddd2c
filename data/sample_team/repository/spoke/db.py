import sqlite3
from pathlib import Path


def upgrade(connection: sqlite3.Connection) -> None:
    (applied,) = connection.execute("PRAGMA user_version").fetchone()
    for number, path in enumerate(sorted(Path("migrations").glob("*.sql"))[applied:], start=applied + 1):
        connection.executescript(f"{path.read_text()} PRAGMA user_version = {number};")


if __name__ == "__main__":
    upgrade(sqlite3.connect("spoke.sqlite"))
