"""What MkDocs takes from the code as it builds the manual, so that no page lists what the code already does."""

import ast
import functools
import html
import re
from pathlib import Path

import latex2mathml.converter
import typer.main

from nashlearn.cli import app

ROOT = Path(__file__).parents[1]
EXPORTS = re.compile(r"<!-- exports: (.*) -->")
# Its hooks are defined in a base class of the engine, which is not public.
OPTIONS = {
    "GrowingModel": """
    options:
      inherited_members: [search, grown, search_rounds, search_inputs, own_settings, own_savings, growth_notes]"""
}
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
TIGHT = re.compile(r"<mo([^>]*>&#x0(?:007C|002F|2016);)")  # bars and slashes, which browsers space as relations


def on_page_markdown(markdown, **_):
    shown = set()
    markdown = EXPORTS.sub(lambda match: api_entries(match[1].split(), shown), markdown)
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
    latex = html.unescape(match[2]).replace(r"\arg", r"\operatorname{arg}\,")  # the converter lacks it
    mathml = latex2mathml.converter.convert(latex, display=display)
    if "\\" in mathml:
        raise ValueError(f"The formula {latex} has a command that latex2mathml does not know.")
    return TIGHT.sub(r'<mo lspace="0" rspace="0"\1', mathml)


@functools.cache
def exports():
    """Each public name, with the module that defines it."""
    stub = ast.parse((ROOT / "src/nashlearn/__init__.pyi").read_text(encoding="utf-8"))
    return {alias.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for alias in line.names}


def api_entries(wanted, shown):
    """An entry for each public name that is in `wanted`, or in a package listed there, unless it has been `shown`."""
    entries = []
    for entry in wanted:
        for name, module in exports().items():
            is_wanted = entry == name or f"{module}.".startswith(f"{entry}.")
            if is_wanted and name not in shown:
                shown.add(name)
                entries.append(f"::: nashlearn.{name}{OPTIONS.get(name, '')}")
    return "\n\n".join(entries)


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
    if option.metavar:
        spelling += f" {option.metavar}"
    default = "" if option.default is None or option.default is False else option.default
    meaning = option.help.replace("[", r"\[")
    return f"| `{spelling}` | {default} | {meaning} |"
