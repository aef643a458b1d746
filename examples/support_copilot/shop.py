"""The shop's own database. It knows nothing of agents, and every query names one customer."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    customer TEXT, order_id TEXT, item TEXT, cents INTEGER, PRIMARY KEY (customer, order_id)
);
CREATE TABLE IF NOT EXISTS refunds (
    customer TEXT, key TEXT, order_id TEXT, cents INTEGER, at TEXT DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (customer, key)
);
CREATE TABLE IF NOT EXISTS tickets (
    customer TEXT, key TEXT, text TEXT, PRIMARY KEY (customer, key)
);
"""

Row = dict[str, Any]


class RefundError(Exception):
    """Why nothing was paid, in words that the model can pass on."""


@dataclass(frozen=True)
class Account:
    customer: str
    database: str = field(default_factory=lambda: os.environ["SHOP_DB"])

    def add_order(self, order_id: str, item: str, cents: int) -> None:
        self._rows("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?)", order_id, item, cents)

    def orders(self) -> list[Row]:
        query = "SELECT order_id, item, cents FROM orders WHERE customer = ? ORDER BY rowid"
        return self._rows(query)

    def refunds(self) -> list[Row]:
        query = "SELECT order_id, cents, at FROM refunds WHERE customer = ? ORDER BY rowid"
        return self._rows(query)

    def refunded(self, order_id: str, *, besides: str) -> int:
        """The cents paid back on an order, leaving out the refund that has the key `besides`."""
        with self._transaction() as db:
            return self._refunded(db, order_id, besides)

    def refund(self, order_id: str, cents: int, *, key: str) -> None:
        """Pay once for each `key`, as a payment provider would."""
        with self._transaction() as db:
            order = db.execute(
                "SELECT cents FROM orders WHERE customer = ? AND order_id = ?",
                (self.customer, order_id),
            ).fetchone()
            if order is None:
                raise RefundError(f"There is no order {order_id}.")
            left = order["cents"] - self._refunded(db, order_id, besides=key)
            if not 0 < cents <= left:
                raise RefundError(f"Cannot refund {cents} cents: {order_id} has {left} left.")
            db.execute(
                "INSERT OR IGNORE INTO refunds VALUES (?, ?, ?, ?, CURRENT_TIMESTAMP)",
                (self.customer, key, order_id, cents),
            )

    def open_ticket(self, text: str, *, key: str) -> bool:
        """Leave a note for the staff, once for each `key`. Says whether it is new."""
        insert = "INSERT OR IGNORE INTO tickets VALUES (?, ?, ?) RETURNING 1"
        return bool(self._rows(insert, key, text))

    def tickets(self) -> list[str]:
        query = "SELECT text FROM tickets WHERE customer = ? ORDER BY rowid"
        return [row["text"] for row in self._rows(query)]

    def _refunded(self, db: sqlite3.Connection, order_id: str, besides: str) -> int:
        query = "SELECT cents FROM refunds WHERE customer = ? AND order_id = ? AND key != ?"
        return sum(row["cents"] for row in db.execute(query, (self.customer, order_id, besides)))

    def _rows(self, query: str, *values: object) -> list[Row]:
        """The query's first parameter is the customer."""
        with self._transaction() as db:
            return [dict(row) for row in db.execute(query, (self.customer, *values))]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.database, timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            db.executescript(SCHEMA)
            # Locking before the read keeps two refunds from both seeing the same amount left.
            db.execute("BEGIN IMMEDIATE")
            yield db
