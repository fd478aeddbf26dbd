"""The components that hold an address of their own: Invoke, ExeSQL, Email and BaiduFanyi."""

import json
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from flowpen.flow import Binding, Const, Graph, Ref, Template
from flowpen.formats.ragflow import secrets
from flowpen.formats.ragflow.chain import Chain, Tail, first
from flowpen.formats.ragflow.kinds.models import Asking
from flowpen.formats.ragflow.kinds.search import TEXT, Most
from flowpen.formats.ragflow.references import Mention, Piece, selected
from flowpen.formats.ragflow.steps import CONTENT, LINES, PYTHON, Source, Steps

Port = Annotated[int, Meta(ge=1, le=65_535)]

_DIALECTS = dict.fromkeys(("mysql", "mariadb", "oceanbase"), "mysql")
_DIALECTS |= dict.fromkeys(("postgres", "postgresql"), "postgresql")
_LANGUAGES = dict.fromkeys(
    [
        "auto",
        "zh",
        "en",
        "yue",
        "wyw",
        "jp",
        "kor",
        "fra",
        "spa",
        "th",
        "ara",
        "ru",
        "pt",
        "de",
        "it",
        "el",
        "nl",
        "pl",
        "bul",
        "est",
        "dan",
        "fin",
        "cs",
        "rom",
        "slo",
        "swe",
        "hu",
        "cht",
        "vie",
    ]
)
_FIELDS = dict.fromkeys(
    [
        "it",
        "finance",
        "machinery",
        "senimed",
        "novel",
        "academic",
        "aerospace",
        "wiki",
        "news",
        "law",
        "contract",
    ]
)
_IN_URL = "{{ text|urlencode|replace('/', '%2F') }}"
_IN_HTML = "{{ text|e }}"


def _escaped(steps: Steps, piece: Mention, how: str) -> Binding:
    text = Template((steps.value(piece.name),), PYTHON)
    return steps.get("text", "jinja", "escaped", template=how, values={"text": text})


class _Variable(Source):
    ref: str | None = None


class _Invoke(Struct):
    url: str
    method: str = "get"
    headers: str | dict[str, Any] = "{}"
    variables: list[_Variable] = []
    timeout: Annotated[float, Meta(gt=0)] = 60
    clean_html: bool = False
    datatype: str = "json"


def invoke(steps: Steps) -> None:
    given = steps.part.read(_Invoke)
    steps.refuse_proxy()
    methods = {name: name.upper() for name in ("get", "post", "put")}
    method = steps.choose(methods, "method", given.method.lower())
    form = steps.choose({"json": "json", "formdata": "form"}, "datatype", given.datatype.lower())
    parses = form == "json" and method != "GET" and not steps.canvas.is_old
    values = {each.key: _variable(steps, each, parses) for each in given.variables if each.key}
    steps.gives["result"] = steps.get(
        "text",
        "http_request",
        url=_address(steps, steps.pieces(given.url.strip())),
        method=method,
        headers={name: _header(steps, value) for name, value in _headers(steps, given).items()},
        **({"query": values} if method == "GET" else {"body": values, "body_type": form}),
        timeout_s=min(given.timeout, 3600),
        follow_redirects=steps.canvas.is_old,
        fail_on="no answer",
        html="text" if given.clean_html else "html",
    )
    steps.retry(steps.id)


def _address(steps: Steps, pieces: list[Piece]) -> Binding:
    """A reference at the start is the address itself. Any other is text within one."""
    parts: list[Binding | str] = []
    for piece in pieces:
        if isinstance(piece, Mention):
            parts.append(_escaped(steps, piece, _IN_URL) if parts else steps.value(piece.name))
        else:
            parts.append(piece if parts or "://" in piece else f"http://{piece}")
    return Template(tuple(parts))


def _headers(steps: Steps, given: _Invoke) -> dict[str, Any]:
    try:
        headers = json.loads(given.headers) if isinstance(given.headers, str) else given.headers
    except (ValueError, RecursionError):
        headers = None
    if not isinstance(headers, dict):
        raise steps.part.refusal("headers: expected a JSON object")
    return headers


def _header(steps: Steps, value: Any) -> Binding:
    return (
        steps.setting(value, "") if secrets.variable_in(value) else steps.text(str(value), PYTHON)
    )


def _variable(steps: Steps, given: _Variable, parses: bool) -> Binding:
    if steps.canvas.is_old:
        return Template((steps.source(given),), LINES)
    value = steps.text(given.value, PYTHON) if isinstance(given.value, str) else Const(given.value)
    if given.ref and given.ref.strip():
        value = first(steps.value(given.ref), "" if given.value is None else value)
    return steps.get("value", "parse_json", "value", text=value, lenient=True) if parses else value


class _ExeSql(Struct):
    db_type: str = "mysql"
    host: str = ""
    port: Port = 3306
    database: str = ""
    username: str = ""
    password: str = ""
    sql: str = "{sys.query}"
    max_records: Most = 1024
    top_n: Most = 30
    loop: Annotated[int, Meta(ge=0, le=100)] = 3


def exe_sql(steps: Steps) -> None:
    given = steps.part.read(_ExeSql)
    if given.db_type not in _DIALECTS:
        steps.refuse_set(db_type=f"a database of the type {given.db_type[:40]}")
    fields = {
        "dialect": _DIALECTS[given.db_type],
        "host": steps.setting(given.host, "SQL_HOST"),
        "port": given.port,
        "database": steps.setting(given.database, "SQL_DATABASE"),
        "user": steps.setting(given.username, "SQL_USERNAME"),
        "password": steps.setting(given.password, "SQL_PASSWORD"),
        "max_rows": given.top_n if steps.canvas.is_old else given.max_records,
        "on_refusal": "report",
    }
    if steps.canvas.is_old:
        _with_repairs(steps, fields, given.loop)
        return
    steps.gives[TEXT] = steps.get("text", "sql", **fields, **_statement(steps, given.sql))
    steps.gives["json"] = Ref(steps.id, "results")
    if steps.is_tool:
        about = f"Runs queries on a {fields['dialect']} database. It cannot change anything."
        steps.offer("execute_sql", "text", about, sql="The SQL.")


def _statement(steps: Steps, text: str) -> dict[str, Any]:
    """References alone are the SQL. Within the author's own SQL they are values."""
    pieces = steps.pieces(text)
    if steps.is_tool or steps.is_selector(text):
        return {"sql": steps.argument("sql")}
    if not any(piece.strip("; \t\r\n") for piece in pieces if isinstance(piece, str)):
        return {"sql": steps.template(pieces)}
    values: dict[str, Binding] = {}
    query = ""
    for piece in pieces:
        if isinstance(piece, Mention):
            name = f"reference_{len(values)}"
            values[name] = first(steps.value(piece.name), None)
        query += piece if isinstance(piece, str) else f"{{{name}}}"
    return {"query": query, "values": values}


def _with_repairs(steps: Steps, fields: dict[str, Any], tries: int) -> None:
    """In the old DSL a model mends a statement that fails, until `loop` tries are spent."""
    sql, body = Ref(steps.id, "sql"), Chain(steps.id, steps.label)
    errors = body.get("errors", "sql", "query", **fields, sql=sql)
    tests = [
        {"value": errors, "operator": "not empty"},
        {"value": Ref(steps.id, "rounds"), "operator": "<", "to": tries},
    ]
    body.tails = [
        Tail(body.add("router", "check", cases=[{"name": "failed", "when": tests}]), "failed")
    ]
    mended = body.get(
        "text",
        "model",
        "repair",
        **steps.part.read(Asking).settings(steps),
        system="Correct the SQL so that it no longer fails. Write only the SQL.",
        prompt=Template((sql, "\n\n", errors), LINES),
    )
    outputs: dict[str, Binding] = {"sql": mended, "while": mended, "text": Ref(errors.node, "text")}
    steps.gives[CONTENT] = steps.get("text", "loop", state={"sql": steps.input()}, on_limit="stop")
    steps.amend(steps.id, body=Graph(tuple(body.nodes.values()), tuple(body.edges), outputs))


class _Email(Struct):
    smtp_server: str = ""
    smtp_port: Port = 465
    email: str = ""
    smtp_username: str = ""
    password: str = ""
    sender_name: str = ""
    content: str = ""


_LETTER = {"to": "to_email", "cc": "cc_email", "subject": "subject", "body": "content"}


def email(steps: Steps) -> None:
    given = steps.part.read(_Email)
    letter: dict[str, Binding]
    if steps.canvas.is_old:
        read = steps.get("value", "parse_json", "letter", text=steps.input(), from_model=True)
        fields = {key: Ref(read.node, read.output, (name,), True) for key, name in _LETTER.items()}
        letter = {key: Template((each,)) for key, each in fields.items()}
    else:
        letter = {key: steps.argument(name, "") for key, name in _LETTER.items()}
        if not steps.is_tool:
            letter["body"] = _html(steps, given.content)
            if letter["to"] == Const(""):
                letter["to"] = steps.setting("", "EMAIL_TO")
    steps.gives["success"] = steps.get(
        "sent",
        "email",
        **letter,
        html=True,
        host=steps.setting(given.smtp_server, "SMTP_SERVER"),
        port=given.smtp_port,
        sender=steps.setting(given.email, "SMTP_EMAIL"),
        sender_name=given.sender_name,
        user=given.smtp_username,
        password=steps.setting(given.password, "SMTP_PASSWORD"),
    )
    steps.retry(steps.id)
    if steps.canvas.is_old:
        steps.gives[CONTENT] = Ref(steps.id, "text")
    if steps.is_tool:
        steps.offer(
            "email",
            "text",
            "Sends an email.",
            ("cc_email", "subject", "content"),
            to_email="The recipient's address.",
            cc_email="Addresses for copies, with commas between them.",
            subject="The subject.",
            content="The message, as HTML.",
        )


def _html(steps: Steps, content: str) -> Binding:
    """What people typed stays text. What a model or a template wrote may be HTML."""
    pieces = [Mention(selected(content))] if steps.is_selector(content) else steps.pieces(content)
    parts: list[Binding | str] = []
    for piece in pieces:
        if isinstance(piece, str):
            parts.append(piece)
        else:
            giver = steps.canvas.parts.get(piece.name.partition("@")[0])
            is_written = giver and giver.kind not in ("Begin", "UserFillUp", "IterationItem")
            parts.append(
                steps.value(piece.name) if is_written else _escaped(steps, piece, _IN_HTML)
            )
    return Template(tuple(parts), PYTHON)


class _BaiduFanyi(Struct):
    appid: str | int = ""
    secret_key: str = ""
    trans_type: Literal["translate", "fieldtranslate"] = "translate"
    source_lang: str = "auto"
    target_lang: str = "auto"
    domain: str = "finance"


def baidu_fanyi(steps: Steps) -> None:
    given = steps.part.read(_BaiduFanyi)
    for name, known in (
        ("source_lang", _LANGUAGES),
        ("target_lang", _LANGUAGES),
        ("domain", _FIELDS),
    ):
        steps.choose(known, name, getattr(given, name))
    steps.gives[TEXT] = steps.get(
        "text",
        "baidu_translate",
        text=steps.argument("query"),
        source=given.source_lang,
        target=given.target_lang,
        domain=given.domain if given.trans_type == "fieldtranslate" else "",
        app_id=steps.setting(str(given.appid), "BAIDU_APPID"),
        secret_key=steps.setting(given.secret_key, "BAIDU_SECRET_KEY"),
    )
    if steps.is_tool:
        steps.offer("baidu_fanyi", "text", "Translates text.", query="The text.")
