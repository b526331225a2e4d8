"""Reading the dashboard's pages through Flask's test client."""

import csv
import io

from bs4 import BeautifulSoup

from tests.support.panel import words_of


def page(client, path, **query):
    response = client.get(path, query_string=query or None, follow_redirects=True)
    assert response.status_code == 200, words_of(response)
    return BeautifulSoup(response.text, "html.parser")


def texts(soup, selector):
    return [" ".join(found.get_text(" ").split()) for found in soup.select(selector)]


def table(soup, name):
    return [texts(row, "td") for row in soup.select(f"#{name} tbody tr")]


def tiles(soup):
    return dict(zip(texts(soup, ".tile dt"), texts(soup, ".tile dd"), strict=True))


def exported(client, **query):
    content = client.get("/records.csv", query_string=query).data.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(content, newline="")))
