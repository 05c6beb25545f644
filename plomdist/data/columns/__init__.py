"""What the columns of a data set are called, and how users pick them."""

from plomdist.data.columns.description import Columns
from plomdist.data.columns.fields import Coordinate, Field

__all__ = ["Columns", "Coordinate", "Field"]
