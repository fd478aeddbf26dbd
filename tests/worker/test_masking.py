from hypothesis import given
from hypothesis import strategies as st

from flowpen_worker.masking import MASK, Masker

SECRET = "abab/ac+d"


@given(st.lists(st.sampled_from([SECRET, "ab", "abab/a", " ", "d"])), st.integers(1, 12))
def test_a_stream_is_masked_wherever_it_is_cut(parts, size):
    text, masker = "".join(parts), Masker([SECRET])

    pieces = [masker.piece(text[start : start + size]) for start in range(0, len(text), size)]

    assert "".join(pieces) + masker.rest() == text.replace(SECRET, MASK)


def test_a_secret_is_found_in_addresses_keys_and_cut_previews():
    value = {SECRET: ["?key=abab%2Fac%2Bd", "token abab/ac…", 5]}

    assert Masker([SECRET]).value(value) == {MASK: [f"?key={MASK}", f"token {MASK}…", 5]}
