"""For MkDocs: the README, the changelog and the terms as pages, and the whole docstrings."""

import inspect
import posixpath
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

import landslip

ROOT = Path(__file__).parents[1]
PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "LICENSE": "licence.md",
    "src/landslip/model/bundled/NOTICE.md": "notice.md",
}


class Described(griffe.Extension):
    """The options' descriptions join an operation's docstring only when it is imported."""

    def on_function_instance(self, *, func, **_):
        if func.path.startswith("landslip.api.") and func.name in landslip.__all__:
            func.docstring.value = inspect.getdoc(getattr(landslip, func.name))


def on_files(files, config):
    for source, page in PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        content = text if source.endswith(".md") else f"```text\n{text}```"
        files.append(File.generated(config, page, content=content))
    return files


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository. On the site, every page lies in one folder."""
    sources = {own: source for source, own in PAGES.items()}
    folder = posixpath.dirname(sources.get(page.file.src_uri, f"docs/{page.file.src_uri}"))

    def moved(link: re.Match) -> str:
        target = posixpath.normpath(posixpath.join(folder, link[0]))
        return PAGES.get(target, target.removeprefix("docs/"))

    return re.sub(r"(?<=\]\()[\w./-]+(?=[#)])", moved, markdown)
