"""What the columns of a data set are called, and how users pick them."""

from plomdist.columns.fields import Coordinate, Field
from plomdist.columns.layout import Columns

__all__ = ["Columns", "Coordinate", "Field"]
