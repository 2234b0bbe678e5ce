"""A page on Flask that lists accounts from PostgreSQL."""

import os

import psycopg2
from flask import Flask, render_template_string

PAGE = "{% for number, balance in rows %}<p>{{ number }}: {{ '%.2f'|format(balance) }}{% endfor %}"
app = Flask(__name__)
database = psycopg2.connect(host=os.getcwd(), user="shop", dbname="postgres")
database.autocommit = True


@app.get("/accounts/<int:page>")
def list_accounts(page: int) -> str:
    with database.cursor() as cursor:
        query = "select aid, abalance from pgbench_accounts order by aid offset %s limit 200"
        cursor.execute(query, [200 * page])
        return render_template_string(PAGE, rows=cursor.fetchall())
