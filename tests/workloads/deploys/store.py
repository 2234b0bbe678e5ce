"""A shop on Flask and PostgreSQL. `run.sh` edits copies of it into two further releases."""

import copy
import os

import psycopg2
from flask import Flask, jsonify, render_template_string

app = Flask(__name__)
database = psycopg2.connect(host=os.getcwd(), user="shop", dbname="postgres")
database.autocommit = True
CURRENCIES = {f"C{number}": {"rate": 1 + number / 100, "digits": 2} for number in range(10)}


def select(query, *values):
    with database.cursor() as cursor:
        cursor.execute(query, values)
        return cursor.fetchall()


def price_of(amount):
    currency = CURRENCIES["C1"]
    return round(float(amount) * currency["rate"], currency["digits"])


def shelf_lines(rows):
    return [f"{title.upper()} is on shelf {shelf:03}".center(60) for title, shelf in rows for _ in range(4)]


@app.get("/orders/<int:customer>")
def list_orders(customer):
    rows = select("select id, amount from orders where customer between %s and %s", customer, customer + 9)
    return jsonify([{"id": number, "price": price_of(amount)} for number, amount in rows])


@app.get("/shelves/<int:number>")
def show_shelf(number):
    rows = select("select title, shelf from items where shelf = %s order by title", number % 20)
    return render_template_string("<pre>{{ lines | join }}</pre>", lines=shelf_lines(rows))
