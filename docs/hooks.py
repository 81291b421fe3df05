"""What MkDocs takes from the code as it builds the manual, so that no page lists what the code already does."""

import ast
import html
import re
from pathlib import Path

import latex2mathml.converter
import typer.main

from nashlearn.cli import app

ROOT = Path(__file__).parents[1]
EXPORTS = re.compile(r"<!-- exports: (.*) -->")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
TIGHT = re.compile(r"<mo([^>]*>&#x0(?:007C|002F|2016);)")  # bars and slashes, which browsers space as relations


def on_page_markdown(markdown, **_):
    markdown = EXPORTS.sub(lambda match: api_entries(match[1].split()), markdown)
    if "<!-- commands -->" in markdown:
        markdown = markdown.replace("<!-- commands -->", command_entries())
    if "<!-- changelog -->" in markdown:
        changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
        markdown = changelog.replace("](docs/", "](../")
    return markdown


def on_page_content(content, **_):
    """Formulas become MathML, which browsers draw without a script."""
    return FORMULA.sub(as_mathml, content)


def as_mathml(match):
    display = "block" if match[1] == "div" else "inline"
    mathml = latex2mathml.converter.convert(html.unescape(match[2]), display=display)
    return TIGHT.sub(r'<mo lspace="0" rspace="0"\1', mathml)


def exports():
    """Each public name, with the module that defines it."""
    stub = ast.parse((ROOT / "src/nashlearn/__init__.pyi").read_text(encoding="utf-8"))
    return {alias.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for alias in line.names}


def api_entries(wanted):
    """An entry for each public name that is listed in `wanted`, or is defined in a package listed there."""
    names = []
    for entry in wanted:
        names += [name for name, module in exports().items() if entry == name or f"{module}.".startswith(f"{entry}.")]
    return "\n\n".join(f"::: nashlearn.{name}" for name in dict.fromkeys(names))


def command_entries():
    lines = []
    for name, command in typer.main.get_command(app).commands.items():
        lines += [f"### nashlearn {name}", "", command.help, "", "| Argument | Default | Meaning |", "|---|---|---|"]
        lines += [option_row(option) for option in command.params]
        lines.append("")
    return "\n".join(lines)


def option_row(option):
    spelling = option.opts[0]
    if not spelling.startswith("-"):
        spelling = spelling.upper()
    default = "" if option.default is None or option.default is False else option.default
    meaning = option.help.replace("[", r"\[")
    return f"| `{spelling}` | {default} | {meaning} |"
