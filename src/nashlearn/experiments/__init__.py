"""Experiment files, comparisons, sweeps and the reproduction of the paper.

| Job | Modules |
|---|---|
| Read an experiment | `file`, with `toml` and `python_game`; `bundled` finds the examples |
| Compare learners | `compare` gives a `comparison`, which holds `standings` and their `standings_text` |
| Sweep | `sweep` lays out a `grid`, runs its `cells`, keeps each in a `cell_file` and gathers a `sweep_dataset` |
| Do either for a command | `compare_file`, `compare_report` and `sweep_file` |
| Check the paper | `reproduction` |
"""
