import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowpen.events import Token
from flowpen.masking import MASK, Masker

SECRET = "abab/ac+d"


@given(st.lists(st.sampled_from([SECRET, "ab", "abab/a", " ", "d"])), st.integers(1, 12))
def test_a_stream_is_masked_wherever_it_is_cut(parts, size):
    text, masker = "".join(parts), Masker([SECRET])

    tokens = [Token(text[start : start + size]) for start in range(0, len(text), size)]
    pieces = [shown.text for shown in map(masker.notice, tokens) if shown]

    assert "".join(pieces) + masker.rest() == text.replace(SECRET, MASK)


def test_a_secret_is_found_in_addresses_keys_and_cut_previews():
    value = {SECRET: ["?key=abab%2Fac%2Bd", "token abab/ac…", 5]}

    assert Masker([SECRET]).value(value) == {MASK: [f"?key={MASK}", f"token {MASK}…", 5]}


@pytest.mark.parametrize("secret", ["canary'wörd\\", "canary\"'wörd", "canary\tword"])
@pytest.mark.parametrize("show", [repr, ascii, json.dumps, lambda text: repr(text.encode())])
def test_a_secret_is_found_however_python_quotes_it(secret, show):
    for text in secret, f'say "{secret}"':
        assert "canary" not in Masker([secret]).value(show(text))


@pytest.mark.parametrize("written", [r"canary\/a+b=", r"canary/a\u002Bb="])
def test_a_key_in_base64_is_found_as_php_and_dotnet_write_json(written):
    assert Masker(["canary/a+b="]).value(written) == MASK
