import pytest

from flowpen.errors import BadInput
from flowpen.files import File
from flowpen.flow import InputSpec
from flowpen.inputs import cast

URL = "https://files.example/a%20b.PNG?x=1"


@pytest.mark.parametrize(
    ("given", "file"),
    [
        ("0b-12", File(id="0b-12")),
        ("0b-12/report.pdf", File(id="0b-12")),
        (URL, File("a b.PNG", "image/png", url=URL)),
        ("data:image/png;base64,aGk=", File("", "image/png", b"hi", size=2)),
        ("data:,a%20b", File("", "text/plain", b"a b", size=3)),
        ({"name": "a.csv", "data": "", "size": 9}, File("a.csv", "text/csv", b"", size=0)),
        ('{"type": "file", "id": "1"}', File(id="1")),
    ],
)
def test_each_way_to_give_a_file(given, file):
    assert cast(InputSpec("doc", type="file"), given) == file
    assert cast(InputSpec("docs", type="files"), given) == [file]
    assert cast(InputSpec("docs", type="files"), [given, file]) == [file, file]


@pytest.mark.parametrize(
    "given",
    ["", "a b", "file:///a", "http://[", "data:;base64,?", 3, {}, {"id": "1", "url": URL}, ["1"]],
)
def test_what_is_not_a_file_is_refused(given):
    with pytest.raises(BadInput, match="the input 'doc' must be of type file"):
        cast(InputSpec("doc", type="file"), given)
