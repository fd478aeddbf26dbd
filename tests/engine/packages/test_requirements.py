from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowpen.errors import BadInput
from flowpen.packages.requirements import read_requirements


def test_a_file_as_tools_export_it_is_read():
    text = (
        "\ufeff--index-url https://mirror.example/simple\r\n\r\n"
        "six==1.16.0 \\\r\n    --hash=sha256:ab \\\r\n    --hash=sha256:cd\r\n    # via x\r\n"
        "Pillow[xmp] >= 11 ; python_version > '3.9'  # pictures\r\n"
    )

    assert read_requirements(text) == [
        "six==1.16.0 --hash=sha256:ab --hash=sha256:cd",
        'Pillow[xmp]>=11; python_version > "3.9"',
    ]


@pytest.mark.parametrize(
    "line", ["-e .", "-r other.txt", "./a", "a.whl", "a @ git+https://example.com/a", "a --pre"]
)
def test_what_is_not_a_package_of_the_index_is_refused(line):
    with pytest.raises(BadInput, match="only from the package index"):
        read_requirements(["six", line])


@given(st.lists(st.sampled_from([*"a1 -=<;@#\\\n\r'[]", "--hash=x:1", "os_name"])).map("".join))
def test_what_is_taken_is_one_line_that_reads_the_same_again(text):
    with suppress(BadInput):
        found = read_requirements(text)
        assert all(line[0].isalnum() and len(line.splitlines()) == 1 for line in found)
        assert read_requirements(found) == found
