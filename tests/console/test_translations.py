import json
import re

from flowpen_api.console_files import FOLDER

SOURCE = "".join(path.read_text() for path in sorted(FOLDER.rglob("*.js")))
CODE = re.sub(r"^\s*(//|/?\*).*", "", SOURCE, flags=re.MULTILINE)
LITERALS = re.findall(r"""(?<![\w.])t\(\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""", CODE)
SENTENCES = {re.sub(r"\\(.)", r"\1", literal[1:-1]) for literal in LITERALS}
CHINESE = [
    pair
    for path in sorted(FOLDER.glob("locales/zh/*.json"))
    for pair in json.loads(path.read_text()).items()
]


def test_every_sentence_is_translated_and_every_translation_is_used():
    translated = {english for english, _ in CHINESE}

    assert sorted(SENTENCES - translated) == []
    assert sorted(translated - SENTENCES) == []


def test_a_translation_keeps_the_values_that_its_sentence_shows():
    for english, chinese in CHINESE:
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", chinese)), english
