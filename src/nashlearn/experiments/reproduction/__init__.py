"""A check of each claim of Chandak, Tamizholi and Bambos, "Last-Iterate Guarantees for Learning in Co-coercive Games".

`paths`, `rates`, `lemmas`, `noises` and `exponents` each have a `check` that makes one `Section` of the report.
"""
