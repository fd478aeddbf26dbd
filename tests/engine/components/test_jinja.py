import random

import jinja2
import pytest

from flowpen.components.jinja import Jinja
from flowpen.errors import RunError


def rendered(template, **values):
    return Jinja(template=template, values=values).run(None)["text"]


def test_every_template_gives_what_jinja_itself_gives():
    pieces = ["{{ a }}", "{{b}}", "{{ c }}", "{{ none }}", "{{ dict }}", "{", "}", "#", "%"]
    pieces += ["\n", "\r\n", " ", "x", "\u2028", "\x0b", "{{- a }}", "{{ a|length }}"]
    values = {"a": [1, "é", None], "b": None, "none": 1}
    choose = random.Random(1)
    for _ in range(600):
        template = "".join(choose.choices(pieces, k=choose.randrange(5)))
        try:
            expected = jinja2.Template(template).render(values)
        except jinja2.TemplateError:
            with pytest.raises(RunError, match="the template failed"):
                rendered(template, **values)
        else:
            assert rendered(template, **values) == expected, template


def test_a_template_changes_only_its_own_copy_of_a_value():
    shared = [1]

    assert rendered("{% set _ = a.append(2) %}{{ a }}", a=shared) == "[1, 2]"
    assert shared == [1]


def test_a_template_cannot_reach_python():
    with pytest.raises(RunError, match="unsafe"):
        rendered("{{ a.__class__.__name__ }}", a="")


def test_a_lenient_template_that_fails_gives_itself():
    assert Jinja(template="{% if", lenient=True).run(None) == {"text": "{% if"}
