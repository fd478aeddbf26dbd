import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen import formats
from flowpen.errors import FlowpenError, RunError
from flowpen.tools.openapi import styles
from flowpen.tools.openapi.digest import Parameter
from flowpen.tools.openapi.reading import read_document
from flowpen.tools.providers.openapi import OpenApi
from tests.support import outside, shop
from tests.support.web import Site, granted, web_host

SWAGGER = """
swagger: 2.0
host: api.example
basePath: /echo
schemes: [http, https]
securityDefinitions: {key: {type: apiKey, in: query, name: key}}
parameters:
  id: {name: id, in: path, type: string, required: true}
definitions:
  Named: {properties: {id: {type: integer}, made: {type: string, readOnly: true}}, required: [made]}
  Pet:
    allOf: [{$ref: "#/definitions/Named"}, {properties: {note: {type: string, x-nullable: true}}}]
paths:
  /pets/{id}:
    parameters: [{$ref: "#/parameters/id"}, {name: id, in: query, type: string}]
    put:
      parameters:
        - {name: id, in: query, type: array, items: {type: integer}, collectionFormat: pipes}
        - {name: "page[size]", in: query, type: string, enum: [10], required: true, default: "10"}
        - {name: key, in: query, type: string, required: true}
        - {name: pet, in: body, schema: {$ref: "#/definitions/Pet"}}
      responses: {200: {description: Done}}
  /pets/{id}/photo:
    post:
      operationId: 上传
      parameters: [{$ref: "#/parameters/id"}, {name: photo, in: formData, type: file}]
"""


@pytest.fixture(scope="module")
def echo():
    with Site(outside.app) as running:
        yield running


@pytest.fixture(scope="module")
def store():
    with Site(shop.app) as running:
        yield running


def read(document, **chosen):
    text = document if isinstance(document, str) else json.dumps(document)
    return read_document(text.encode(), OpenApi(**chosen))


def with_operation(operation, **more):
    paths = {"/a": {"post": {"operationId": "it", **operation}}, "/b": {"get": {}}}
    return {"openapi": "3.0.3", "servers": [{"url": "https://a.example"}], "paths": paths, **more}


def with_body(schema, schemas):
    body = {"content": {"application/json": {"schema": schema}}}
    return with_operation({"requestBody": body}, components={"schemas": schemas})


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


async def call(site, document, tool, arguments, base=""):
    address, digest = read(document, base_url=site.url + base)
    node = {"use": "call_tool", "with": {"provider": "a", "tool": tool, "arguments": arguments}}
    file = {"flowpen": 1, "nodes": {"it": node}, "outputs": {"part": "{{ it.parts[0] }}"}}
    grants, content = {"a": granted("openapi", {}, address)}, msgspec.json.encode(digest)
    async with web_host(site, grants=grants, content=content) as host:
        await host.run(formats.from_document(file).lower())
    return host.error.message if host.error else host.outputs["part"].get("value", host.outputs)


async def test_a_fastapi_apps_own_document(store):
    document = shop.app.openapi()
    inner = {"name": "b", "open": "false", "limit": None, "shelves": [{"name": "", "limit": "0"}]}
    arguments = {"name": "a b?#é", "body_name": "a", "shelves": [inner], "tags": ["1", 2]}
    photo = {"name": "a.csv", "data": "aGk="}

    shelf = await call(store, document, "put_shelf", arguments | {"x-trace": 7, "visit": "v"})
    note = await call(store, document, "add_note", {"text": "a&b=c", "urgent": False})
    added = await call(store, document, "add_photo", {"photo": photo, "caption": "潮"})
    logo = await call(store, document, "logo", {"size": 0})

    leaf = {"name": "", "open": True, "limit": 0, "shelves": []}
    assert shelf.pop("shelf")["shelves"] == [inner | {"open": False, "shelves": [leaf]}]
    assert shelf == {"name": "a b?#é", "tags": [1, 2], "trace": "7", "visit": "v"}
    assert (note, added) == ({"text": "a&b=c", "urgent": False}, ["a.csv", "text/csv", "hi", "潮"])
    assert (logo["part"]["type"], logo["part"]["media_type"]) == ("file", "image/png")
    assert "answered 401" in await call(store, document, "me", {})


async def test_a_swagger_document_in_yaml(echo):
    address, digest = read("\ufeff" + SWAGGER.replace("\n", "\r\n"))
    put, upload = digest.operations
    arguments = {"id": "a/b", "query_id": [1, 2], "body_id": 0, "note": None}

    sent = await call(echo, SWAGGER, put.name, arguments, "/echo")
    path = echo.seen[-1].path
    form = await call(echo, SWAGGER, upload.name, {"id": 1, "photo": "some text"}, "/echo")

    assert (address, put.name, put.schema["required"]) == (
        "https://api.example/echo",
        "put_pets_id",
        ["id"],
    )
    assert list(put.parameters) == ["id", "query_id", "page_size_", "note", "body_id"]
    assert (path, sent["query"]) == ("/echo/pets/a%2Fb", "id=1%7C2&page%5Bsize%5D=10")
    assert json.loads(sent["body"]) == {"id": 0, "note": None}
    assert 'filename="file.txt"' in form["body"]


@pytest.mark.parametrize("text", ["", ".", "..", "../admin", "%2e%2e/admin", "a\\..", "1/photo"])
async def test_text_in_a_path_reaches_no_other_route(echo, text):
    echo.seen.clear()

    error = await call(echo, SWAGGER, "put_pets_id", {"id": text}, "/echo")

    assert ("parameter" in error, echo.seen) == (True, [])


@pytest.mark.parametrize(
    ("style", "explode", "of_list", "of_object"),
    [
        ("simple", False, "1,a%2Cb", "x,1,y,true"),
        ("simple", True, "1,a%2Cb", "x=1,y=true"),
        ("label", True, ".1.a%2Cb", ".x=1.y=true"),
        ("matrix", False, ";p=1,a%2Cb", ";p=x,1,y,true"),
        ("matrix", True, ";p=1;p=a%2Cb", ";x=1;y=true"),
        ("form", True, "p=1&p=a%2Cb", "x=1&y=true"),
        ("form", False, "p=1,a%2Cb", "p=x,1,y,true"),
        ("spaceDelimited", False, "p=1%20a%2Cb", "p=x%201%20y%20true"),
        ("deepObject", True, "p%5B0%5D=1&p%5B1%5D=a%2Cb", "p%5Bx%5D=1&p%5By%5D=true"),
    ],
)
def test_each_style(style, explode, of_list, of_object):
    def written(value):
        parameter = Parameter("p", "query", style, explode)
        if style in ("simple", "label", "matrix"):
            return styles.as_text(parameter, value)
        return "&".join(map("=".join, styles.as_pairs(parameter, value)))

    assert (written([1, "a,b"]), written({"x": 1, "y": True})) == (of_list, of_object)


def test_the_servers_address():
    variables = {"zone": {"default": "eu"}, "port": {"default": 443}}
    varied = with_operation(
        {}, servers=[{"url": "https://{zone}.a:{port}/", "variables": variables}]
    )
    relative = with_operation({}, servers=[{"url": "../v2"}])

    assert read(varied, variables={"zone": "us"})[0] == "https://us.a:443"
    assert read(relative, url="https://a.example/api/docs/a.json")[0] == "https://a.example/api/v2"
    with pytest.raises(RunError, match="set `base_url`"):
        read(relative)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (with_body({"$ref": "https://b.example/pet.json"}, {}), "'https://b.example/pet.json'"),
        (with_body({"items": ref("A")}, {"A": ref("B"), "B": ref("A")}), "only to itself"),
        (with_body(ref("Gone"), {}), "leads nowhere"),
        (with_operation({"servers": [{"url": "https://b.example"}]}), "another server"),
        (with_operation({"requestBody": {"content": {"multipart/mixed": {}}}}), "multipart/mixed"),
        (with_operation({"parameters": [{"name": "p", "in": "query", "style": "x"}]}), "style 'x'"),
    ],
)
def test_an_operation_that_cannot_be_honoured_is_refused_by_name(document, cause):
    with pytest.raises(RunError, match=f"'it': .*{cause}.*set `exclude` to: it"):
        read(document)

    assert [each.name for each in read(document, exclude=("it",))[1].operations] == ["get_b"]


@pytest.mark.parametrize("key", ["allOf", "anyOf"])
def test_references_that_multiply_make_a_tool_of_bounded_size(key):
    schemas = {str(n): {key: [ref(n + 1)] * 10} for n in range(500)} | {"500": {}}

    _, digest = read(with_body(ref(0), schemas))

    (operation,) = (each for each in digest.operations if each.name == "it")
    assert len(json.dumps(digest.spec_of(operation).parameters)) < 50_000
    assert len(operation.vague) == 1


def places(value):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from places(each)


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_document_is_read_or_refused(data):
    sound = data.draw(
        st.sampled_from([shop.app.openapi(), formats.documents.parse(SWAGGER.encode())])
    )
    document = json.loads(json.dumps(sound))
    junk = st.sampled_from([None, True, 1, "", "{", [], [[]], {}, {"$ref": "#/paths"}, {"$ref": 1}])
    for _ in range(10):
        holder, key = data.draw(st.sampled_from(list(places(document))))
        holder[key] = json.loads(json.dumps(data.draw(junk)))

    try:
        _, digest = read(document, base_url="https://a.example")
    except FlowpenError as error:
        assert error.problem.message
    else:
        assert all(digest.spec_of(each).parameters["type"] for each in digest.operations)
