"""Tables and matrices from files as people save them. What cannot be read for certain is refused, never guessed."""

from nashlearn.applications.tables.matrix import read_matrix, read_vector
from nashlearn.applications.tables.table import Table, read_table

__all__ = ["Table", "read_matrix", "read_table", "read_vector"]
