"""Build the site in _docs/ from the stored outputs. It needs Quarto and npm on the path, and runs no notebook."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from fastcore.nbio import read_nb, write_nb
from nbdev.processors import FilterDefaults

ROOT = Path(__file__).resolve().parents[1]
BOOK, STAGE, SITE = ROOT / "nbs", ROOT / "_proc", ROOT / "_docs"
KATEX = "katex@0.16.22"
#: A search for one of these names leads with the page for R users.
R_PACKAGES = ["lme4", "lmerTest", "emmeans", "glmnet", "glmmTMB", "lmmlasso", "glmmLasso"]


def show_exported_source(cell) -> None:
    """nbdev hides a cell marked `export`, but code copied from a page needs the imports in it."""
    cell.source = re.sub(r"(?m)^#\| *export *$", "#| exports", cell.source)


def keep_printed_answer(cell) -> None:
    """Beside a figure, Quarto drops any value in brackets. Only matplotlib's own objects should go."""
    for output in cell.outputs:
        if output["output_type"] == "execute_result" and set(output["data"]) == {"text/plain"}:
            text = "".join(output["data"]["text/plain"])
            if not re.search(r"<(Axes|Figure|matplotlib)|^Text\(", text):
                output.clear()
                output.update(output_type="stream", name="stdout", text=text)


def describe_images(markdown: str) -> str:
    """Quarto turns the description of an image into a caption, and leaves its alt text empty."""
    return re.sub(
        r"!\[([^]]+)\]\(([^)]+)\)(?!\{)",
        lambda image: f"{image[0]}{{fig-alt={json.dumps(' '.join(image[1].split()), ensure_ascii=False)}}}",
        markdown,
    )


def prepare_notebook(path: Path) -> None:
    notebook = read_nb(path)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            show_exported_source(cell)
            keep_printed_answer(cell)
        else:
            cell.source = describe_images(cell.source)
    write_nb(notebook, path)
    notebook = read_nb(path)
    FilterDefaults()(notebook)
    write_nb(notebook, path)


def prepare_markdown(path: Path) -> None:
    """Make the opening heading the page's title, as Quarto does for a notebook."""
    heading, _, body = path.read_text(encoding="utf-8").partition("\n")
    body = describe_images(body)
    if heading.startswith("# "):
        path.write_text(f"---\ntitle: {json.dumps(heading[2:])}\n---\n{body}", encoding="utf-8")


def bundle_katex(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        install = ["install", "--silent", "--ignore-scripts", "--prefer-offline", "--prefix", scratch, KATEX]
        subprocess.run([shutil.which("npm"), *install], check=True)
        package = Path(scratch, "node_modules", "katex")
        shutil.copytree(package / "dist" / "fonts", folder / "fonts")
        for name in ("dist/katex.min.js", "dist/katex.min.css", "LICENSE"):
            shutil.copy(package / name, folder)


def drop_remote_scripts(page: Path) -> None:
    """Quarto links RequireJS and jQuery beside any HTML output, for widgets. Our tables use neither."""
    html = page.read_text(encoding="utf-8")
    html = re.sub(r'<script src="https://[^"]*/(require|jquery)[\w.]*\.js"[^>]*></script>\n?', "", html)
    html = re.sub(r"<script[^>]*>define\('jquery'.*?</script>\n?", "", html)
    page.write_text(html, encoding="utf-8")


def add_search_leads(index: Path) -> None:
    """Give each public name and R package an entry of its own, which outranks the chapters that mention it."""
    entries = json.loads(index.read_text(encoding="utf-8"))
    reference = (SITE / "guide" / "reference.html").read_text(encoding="utf-8")
    leads = [
        (name, "API reference", f"guide/reference.html#{anchor}")
        for anchor, name in re.findall(r'<h3[^>]* data-anchor-id="([^"]+)"[^>]*>(\w+)', reference)
    ]
    r_page = (BOOK / "guide" / "r_users.md").read_text(encoding="utf-8")
    leads += [(name, "For R users", "guide/r_users.html") for name in R_PACKAGES if name in r_page]
    for name, title, href in leads:
        entry = {"title": f"{name}: {title}", "section": name, "text": name, "crumbs": ["Guide", title]}
        entries.append({"objectID": f"{href} {name}", "href": href, **entry})
    index.write_text(json.dumps(entries, ensure_ascii=False), encoding="utf-8")


def build(only: list[Path]) -> None:
    for program, home in (("quarto", "https://quarto.org"), ("npm", "https://nodejs.org")):
        if not shutil.which(program):
            raise SystemExit(f"The site needs {program} on the path: {home}")
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(BOOK, STAGE, ignore=shutil.ignore_patterns(".*"))
    for path in STAGE.rglob("*.ipynb"):
        prepare_notebook(path)
    for path in STAGE.rglob("*.md"):
        prepare_markdown(path)
    bundle_katex(STAGE / "katex")

    pages = [page.resolve().relative_to(BOOK) for page in only]
    for page in pages or ["."]:
        subprocess.run(["quarto", "render", page], cwd=STAGE, check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGE / SITE.name, SITE)
    for page in SITE.rglob("*.html"):
        drop_remote_scripts(page)
    if (SITE / "guide" / "reference.html").exists():
        add_search_leads(SITE / "search.json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="build only these, for a quick look")
    build(parser.parse_args().pages)
