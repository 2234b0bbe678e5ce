"""A web shop on Flask and SQLAlchemy, whose one page lists orders.

As a script, it asks for that page for MILLISECONDS in PROCESSES, and prints how often it did.
"""

import os
import sys
import time

from flask import Flask, jsonify
from sqlalchemy import ForeignKey, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship
from sqlalchemy.pool import StaticPool


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    customer: Mapped[Customer] = relationship()


engine = create_engine("sqlite://", poolclass=StaticPool)
Base.metadata.create_all(engine)
with Session(engine) as filling:
    filling.add_all(Order(customer=Customer(name=f"customer {number}")) for number in range(100))
    filling.commit()

app = Flask(__name__)


def order_row(order):
    return {"id": order.id, "customer": order.customer.name}


@app.get("/orders")
def list_orders():
    with Session(engine) as session:
        return jsonify([order_row(order) for order in session.scalars(select(Order))])


if __name__ == "__main__":
    workers = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    gate, opener = os.pipe()
    is_worker = any(os.fork() == 0 for _ in range(workers - 1))
    # All start together, once the last has been forked.
    if not is_worker:
        print("up", flush=True)
    os.close(opener)
    os.read(gate, 1)
    client, end = app.test_client(), time.monotonic() + int(sys.argv[1]) / 1000
    pages = 0
    while time.monotonic() < end:
        client.get("/orders")
        pages += 1
    if is_worker:
        os._exit(0)
    print(pages / (int(sys.argv[1]) + 1000 * (time.monotonic() - end)))
    for _ in range(workers - 1):
        os.wait()
