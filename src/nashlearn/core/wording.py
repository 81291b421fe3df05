"""Pieces of text that several kinds of result share."""

from nashlearn.core.checks import Floats

SIGN_HINT = "Players maximise: if these are costs, put a minus sign in front of them."


def as_text(lines: dict[str, str]) -> str:
    width = max(map(len, lines)) + 2
    return "\n".join(label.ljust(width) + text for label, text in lines.items())


def listed(values: Floats, digits: int = 8) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in values[:8] + 0.0) + (", ..." if len(values) > 8 else "")
