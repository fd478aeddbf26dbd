"""A FastAPI app whose own OpenAPI document the tests use."""

from typing import Annotated

from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, UploadFile
from fastapi.responses import RedirectResponse, Response
from fastapi.security import APIKeyQuery, HTTPBasic, HTTPBearer
from pydantic import BaseModel

from tests.support.outside import PNG

TOKENS = {"the-token-of-the-first": "first", "the-token-of-the-second": "second"}
FIRST, SECOND = TOKENS

app = FastAPI(generate_unique_id_function=lambda route: route.name)


class Shelf(BaseModel):
    name: str
    open: bool = True
    limit: int | None = 5
    shelves: list["Shelf"] = []


@app.get("/me")
def me(
    bearer=Depends(HTTPBearer(auto_error=False)),  # noqa: B008
    basic=Depends(HTTPBasic(auto_error=False)),  # noqa: B008
    key=Depends(APIKeyQuery(name="key", auto_error=False)),  # noqa: B008
):
    token = (bearer and bearer.credentials) or (basic and basic.password) or key
    if token not in TOKENS:
        raise HTTPException(401, f"{token} is not known")
    return {"user": TOKENS[token], "token": token}


@app.put("/shelves/{name}")
def put_shelf(
    name: str,
    shelf: Shelf,
    tags: Annotated[list[int], Query()] = [],  # noqa: B006
    x_trace: Annotated[str, Header()] = "",
    visit: Annotated[str, Cookie()] = "",
):
    return {"name": name, "shelf": shelf, "tags": tags, "trace": x_trace, "visit": visit}


@app.post("/notes")
def add_note(text: Annotated[str, Form()], urgent: Annotated[bool, Form()] = True):
    return {"text": text, "urgent": urgent}


@app.post("/photos")
async def add_photo(photo: UploadFile, caption: Annotated[str, Form()]):
    return [photo.filename, photo.content_type, (await photo.read()).decode(), caption]


@app.get("/logo")
def logo(size: int):
    return Response(PNG, media_type="image/png")


@app.get("/away")
def away(to: str):
    return RedirectResponse(to)
