"""The manual's code and the example scripts run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from plomdist.cli.main import build_parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGHS = {"README.md", "data.md", "tutorial.md"}  # their commands run too; other pages' have placeholders
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def as_python(page):
    for language, code in blocks(page):
        if language == "python":
            yield code
        elif language == "sh" and page.name in WALKTHROUGHS:
            commands = code.replace("launch/run.sh", "plomdist").replace("launch/test.sh", "true")
            yield f"import subprocess; subprocess.run(['bash', '-ec', {commands!r}], check=True)"


def run_python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if list(as_python(page))], ids=lambda page: page.name)
def test_a_pages_code_runs_in_order(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(as_python(page)), encoding="utf-8")
    run_python("page.py", folder=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_parse_and_its_links_exist(page):
    for _, code in blocks(page):
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("plomdist ") and not re.search(r"\[|\.\.\.", line):
                build_parser().parse_args(shlex.split(line, comments=True)[1:])
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_stochastic_equation_holds_in_the_mean(tmp_path):
    lines = run_python(ROOT / "examples" / "stochastic_equation.py", folder=tmp_path).splitlines()
    before, after = (max(abs(float(value)) for value in line.split("[")[1].strip("]").split()) for line in lines)
    assert after < 0.005 < 0.05 < before


def test_the_fields_example_returns_fields(tmp_path):
    assert re.search(r"temperature +\(\w+, x, y\)", run_python(ROOT / "examples" / "fields.py", folder=tmp_path))
