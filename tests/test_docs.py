import re

import pytest

from flowpen import formats
from flowpen_core.settings import Settings
from scripts import component_reference, langflow_reference, limits_reference
from tests.support.flows import run
from tests.support.service import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLOWS = [
    flow
    for page in PAGES
    for flow in re.findall(r"```yaml\n(flowpen: 1\n.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("source", FLOWS, ids=range(len(FLOWS)))
async def test_each_flow_in_the_docs_runs(source):
    host = await run(formats.load(source.encode()).lower())

    assert host.outputs or host.text


def test_the_table_of_langflows_components_is_current():
    assert langflow_reference.PAGE.read_text() == langflow_reference.page(), "run `make docs`"


def test_the_component_reference_is_current():
    assert component_reference.PAGE.read_text() == component_reference.page(), "run `make docs`"


def test_the_page_of_limits_has_the_codes_figures():
    page = limits_reference.PAGE.read_text()

    assert page == limits_reference.page(), "run `make docs`"
    assert "<" not in page


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in PAGES)

    assert [name for name in Settings.__struct_fields__ if f"{name.upper()}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
