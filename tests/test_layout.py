"""The tree keeps the shape that docs/architecture.md gives it, and the manual's links hold."""

import re

import pytest
from harness import ROOT

# Each folder of src/, and those that it may include besides itself.
MAY_INCLUDE = {
    "support": "",
    "ir": "support",
    "frontend/syntax": "support",
    "frontend/eval": "support ir frontend/syntax",
    "frontend/host": "support ir frontend/syntax frontend/eval",
    "frontend/cutile": "support ir frontend/syntax frontend/eval frontend/host",
    "frontend/warp": "support ir frontend/syntax frontend/eval frontend/host",
    "frontend": "support ir",
    "analysis": "support ir",
    "passes": "support ir analysis",
    "codegen/common": "support ir analysis passes",
    "codegen/host": "support ir analysis passes codegen/common runtime",
    "codegen/bindings": "support ir analysis passes codegen/common codegen/host",
    "codegen/cpu": "support ir analysis passes codegen/common codegen/host runtime/cpu",
    "codegen/cuda": "support ir analysis passes codegen/common codegen/host runtime/cuda",
}
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes(folder):
    allowed = tuple(f"{name}/" for name in [folder, *MAY_INCLUDE[folder].split()])
    for path in (ROOT / "src" / folder).rglob("*.?pp"):
        for included in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            assert included.startswith(allowed), f"{path} includes {included}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
