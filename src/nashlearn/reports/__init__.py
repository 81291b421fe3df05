"""What the commands write: terminal tables, CSV files and HTML reports, with the plots that only they need.

| Job | Modules |
|---|---|
| Show `rows` and labelled lines | In a `terminal`, on a `page` or in a `spreadsheet` |
| Report a run | `run`, whose `sections` hold the `answer`, the last `actions` and the `trajectories` |
| Report a sweep | `sweep`, with `sweep_data` and `sweep_plots` |
"""
