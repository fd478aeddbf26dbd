import hashlib
import secrets
from typing import Annotated, ClassVar

import msgspec
from msgspec import Struct

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError

_SUCCESS = "52000"


class _Line(Struct):
    dst: str


class _Answer(Struct, rename={"source": "from"}):
    source: str = ""
    trans_result: list[_Line] = []
    error_code: str | int = _SUCCESS
    error_msg: str = ""


def signature(app_id: str, text: str, salt: str, domain: str, secret_key: str) -> str:
    signed = "".join((app_id, text, salt, domain, secret_key))
    return hashlib.md5(signed.encode(), usedforsecurity=False).hexdigest()


class BaiduTranslate(Component, kw_only=True):
    """Translates text with Baidu's general service, or with the one for a field."""

    text: Annotated[str, doc("What to translate.", tool=True)]
    source: Annotated[str, doc("Baidu's code of its language, such as `jp`.", tool=True)] = "auto"
    target: Annotated[str, doc("Baidu's code of the language wanted, such as `zh`.", tool=True)]
    domain: Annotated[str, doc("A field, such as `finance`, `law` or `it`.")] = ""
    app_id: Annotated[str, doc("The APP ID.", min_length=1)]
    secret_key: Annotated[str, doc("It only signs the request, and is not sent.", min_length=1)]
    url: Annotated[str, doc("The service's address.")] = "https://fanyi-api.baidu.com"

    outputs: ClassVar = {"text": "The translation.", "source": "The language that Baidu found."}
    tool_outputs: ClassVar = ("text",)
    libraries: ClassVar = ("httpx2",)

    async def run(self, context: Context) -> Outputs:
        if not self.text.strip():
            return {"text": "", "source": self.source}
        answer = await self._ask(context)
        if str(answer.error_code) != _SUCCESS or not answer.trans_result:
            message = f"Baidu refused: {answer.error_msg or 'no translation'} ({answer.error_code})"
            raise RunError(message, code="http_error")
        text = "\n".join(line.dst for line in answer.trans_result)
        return {"text": text, "source": answer.source}

    async def _ask(self, context: Context) -> _Answer:
        from flowpen.tools.web import client

        salt = str(secrets.randbelow(2**31))
        form = {"q": self.text, "from": self.source, "to": self.target, "appid": self.app_id}
        form["salt"] = salt
        form["sign"] = signature(self.app_id, self.text, salt, self.domain, self.secret_key)
        if self.domain:
            form["domain"] = self.domain
        path = "fieldtranslate" if self.domain else "translate"
        async with client(context.host, base_url=self.url, follow_redirects=False) as http:
            response = await http.post(f"/api/trans/vip/{path}", data=form)
        try:
            return msgspec.json.decode(response.content, type=_Answer)
        except msgspec.DecodeError:
            message = f"Baidu answered with status {response.status_code} and no translation"
            raise RunError(message, code="http_error") from None
