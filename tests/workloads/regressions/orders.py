"""Three pages on Flask and SQLAlchemy. `rows` queries for each order, and `cache` compiles each query."""

import sys
from pathlib import Path

from flask import Flask, jsonify, render_template_string
from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

sys.path.append(str(Path(__file__).parent.parent))
from shop import Customer, Order, engine  # noqa: E402

variant = sys.argv[1]
if variant == "cache":
    engine = engine.execution_options(compiled_cache=None)
app = Flask(__name__)


def order_row(order):
    return {"id": order.id, "customer": order.customer.name}


@app.get("/orders")
def list_orders():
    query = select(Order).limit(12)
    if variant != "rows":
        query = query.options(joinedload(Order.customer))
    with Session(engine) as session:
        return jsonify([order_row(order) for order in session.scalars(query)])


@app.get("/customers/<int:number>")
def show_customer(number):
    with Session(engine) as session:
        name = session.get(Customer, number).name
        orders = session.scalar(select(func.count()).where(Order.customer_id == number))
        return render_template_string("<h1>{{ name }}</h1> {{ orders }}", name=name, orders=orders)


@app.get("/search/<text>")
def search(text):
    with Session(engine) as session:
        query = select(Customer).where(Customer.name.contains(text)).order_by(Customer.name)
        return jsonify([customer.name for customer in session.scalars(query)])


client = app.test_client()
for count, _ in enumerate(sys.stdin):
    for page in ["/orders", f"/customers/{count % 100 + 1}", f"/search/{count % 10}"]:
        assert client.get(page).status_code == 200
