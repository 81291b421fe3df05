import io
import sys

import pytest

from nashlearn.engine import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "enabled", "delay", "shown"),
    [
        (Terminal, True, 0, True),
        (Terminal, True, 60, False),
        (Terminal, False, 0, False),
        (io.StringIO, True, 0, False),
    ],
)
def test_a_bar_shows_only_in_a_terminal_and_after_a_while(monkeypatch, stream, enabled, delay, shown):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    with progress.progress_bar(10, "rounds", enabled) as show:
        show(5)
    assert "rounds" in sys.stderr.getvalue() if shown else not sys.stderr.getvalue()
