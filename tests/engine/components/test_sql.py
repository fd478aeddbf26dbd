"""On a real PostgreSQL. FLOWPEN_TEST_MYSQL adds a MySQL database, as `mysql://user:password@…`."""

import os
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowpen.databases.statements import Value, statements
from flowpen.errors import BadFlow
from flowpen.flow import Flow, Graph, Node, Ref
from tests.support import flows, oracle
from tests.support.langflow import run_here
from tests.support.ragflow import Conversation, answering, canvas, part

MYSQL = os.environ.get("FLOWPEN_TEST_MYSQL")
HOSTILE = ["x' OR '1'='1", "x\\' OR 1=1 -- ", "'; DROP TABLE people; --", "%s {name} $1 :a"]
TABLE = """
DROP TABLE IF EXISTS people;
CREATE TABLE people (id int, name text, born date, due decimal(30, 2));
INSERT INTO people VALUES (1, 'O''Hara; 明', '1990-01-02', 1.50),
    (2, 'Bo', NULL, 12345678901234567890.01)
"""


async def ask(login, **fields):
    outputs = {name: Ref("db", name) for name in ("text", "rows", "results")}
    return await flows.run(Flow(Graph((Node("db", "sql", login | fields),), outputs=outputs)))


@pytest.fixture(scope="module", params=["postgresql", *(["mysql"] if MYSQL else [])])
def database(request):
    is_own = request.param == "postgresql"
    url = urlsplit(request.getfixturevalue("postgres").new_database() if is_own else MYSQL)
    where = {"host": url.hostname, "port": url.port, "database": url.path[1:]}
    return {"dialect": request.param, "user": url.username, "password": url.password, **where}


@pytest.fixture
async def login(database):
    assert (await ask(database, query=TABLE, writes=True)).outputs
    return database


async def test_rows_come_as_json_and_as_a_table(login):
    done = await ask(login, query="SELECT *, id FROM people ORDER BY 1")
    assert done.outputs["rows"] == [
        {"id": 1, "name": "O'Hara; 明", "born": "1990-01-02", "due": 1.5, "id (2)": 1},
        {"id": 2, "name": "Bo", "born": None, "due": "12345678901234567890.01", "id (2)": 2},
    ]
    assert "12345678901234567890.01" in done.outputs["text"]
    cut = await ask(login, query="SELECT id FROM people ORDER BY id", max_rows=1)
    assert (cut.outputs["rows"], "Only the first 1" in cut.outputs["text"]) == ([{"id": 1}], True)


async def test_langflows_node_takes_a_url_and_may_write(login):
    flow = oracle.export()
    url = "{dialect}+driver://{user}:{password}@{host}:{port}/{database}".format(**login)
    node = flow.add("SQLComponent", database_url=url, query="DELETE FROM people WHERE id = 1")
    assert (await run_here(flow)).outputs == {node.id: []}
    node.set(query="SELECT name FROM people")
    assert (await run_here(flow)).outputs == {node.id: [{"name": "Bo"}]}


@pytest.mark.parametrize(
    "url", ["sqlite:///hunter2.db", "mysql://a:hunter2/@b/c", "mysql://a:hunter2@b/c?unix_socket=x"]
)
async def test_a_url_that_cannot_be_used_is_not_repeated(url):
    message = (await ask({"url": url}, sql="SELECT 1")).error.message
    assert message.startswith("the database's URL")
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("where", "value", "ids"),
    [
        ("name = {v}", "Bo", [2]),
        ("name LIKE '%{v}%'", "'Hara;", [1]),
        ("name = 'O''{v}; 明' -- {v}", "Hara", [1]),
        ("id IN ({v})", [1, "2"], [1, 2]),
        ("id IN ({v})", [], []),
        ("id > 0 ORDER BY id LIMIT {v}", "1", [1]),
        ("born < DATE '{v}'", "2000-01-01", [1]),
    ],
)
async def test_a_value_works_wherever_an_author_puts_it(login, where, value, ids):
    done = await ask(login, query=f"SELECT id FROM people WHERE {where}", values={"v": value})
    assert [row["id"] for row in done.outputs["rows"]] == ids


async def test_a_users_text_stays_text(login):
    quote = '"' if login["dialect"] == "postgresql" else "`"
    for text in HOSTILE:
        query = f"SELECT {{name}} AS a, '<{{name}}>' AS b, 1 AS {quote}{{name}}{quote}"
        done = await ask(login, query=query, values={"name": text + quote}, writes=True)
        assert done.outputs["rows"] == [
            {"a": text + quote, "b": f"<{text}{quote}>", text + quote: 1}
        ]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM people",
        "COMMIT; SET TRANSACTION READ WRITE; DROP TABLE people",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM people",
        "/*! DELETE FROM people WHERE 1 IN ( */ SELECT nothing /*! ) */",
    ],
)
async def test_a_models_sql_cannot_change_anything(login, sql):
    assert (await ask(login, sql=sql)).error.code == "database_error"
    assert "failed" in (await ask(login, sql=sql, on_refusal="report")).outputs["text"]
    assert len((await ask(login, sql="SELECT * FROM people")).outputs["rows"]) == 2


async def test_the_sql_is_taken_out_of_a_models_answer(login):
    answer = (
        "<think>DROP?</think>It's this:\n```sql\nSELECT 1 AS a; [ID:3]\nSELECT ';%' AS b\n```\nOK?"
    )
    assert (await ask(login, sql=answer)).outputs["results"] == [[{"a": 1}], [{"b": ";%"}]]


async def test_a_wrong_password_is_named(login):
    error = (await ask(login | {"password": "wrong"}, sql="SELECT 1")).error
    assert f"the database at {login['host']}" in error.message and "password" in error.message


def exe_sql(login, *downstream, **params):
    named = {"db_type": login["dialect"], "username": login["user"]}
    return part("ExeSQL", *downstream, **login, **named, **params)


async def test_a_reference_in_ragflows_sql_is_a_value_unless_it_is_all_of_it(login):
    within = canvas(db=exe_sql(login, sql="SELECT id FROM people WHERE name = '{sys.query}'"))
    whole = canvas(db=exe_sql(login, sql="{sys.query}"))
    assert (await Conversation(within).say("Bo")).outputs["json"] == [[{"id": 2}]]
    assert (await Conversation(within).say(HOSTILE[0])).outputs["json"] == [[]]
    assert (await Conversation(whole).say("SELECT 1 AS a")).outputs["json"] == [[{"a": 1}]]


async def test_in_the_old_dsl_a_model_mends_a_statement(login):
    document = canvas(a=part("Answer", "db"), db=exe_sql(login, "a", loop=2))
    mended = await Conversation(document, answering("SELECT name FROM people")).say("SELECT nam")
    hopeless = await Conversation(document, answering("SELECT nme")).say("SELECT nam")
    assert "Bo" in mended.text and "nam" in mended.chats[0][-1][1]
    assert hopeless.text.startswith("The statement failed") and len(hopeless.chats) == 1


def test_an_authors_query_cannot_be_a_template():
    with pytest.raises(BadFlow, match="'query' cannot hold a reference"):
        flows.flow("""
            inputs: {a: {}}
            nodes: {db: {use: sql, with: {host: h, user: u, query: "SELECT {{ inputs.a }}"}}}
        """)


@given(st.text(), st.sampled_from(["postgresql", "mysql"]))
def test_no_value_changes_the_text_of_a_statement(value, dialect):
    query = "SELECT {v}, 'a;''{v}' /* {v} */ FROM t; SELECT '{other}'"
    first, second = statements(query, dialect, {"v": f"x{value}"})
    assert "".join(p for p in first if isinstance(p, str)).split() == ["SELECT", ",", "FROM", "t"]
    assert [p.value for p in first if isinstance(p, Value)] == [f"x{value}", f"a;'x{value}"]
    assert "".join(second) == " SELECT '{other}'"
