"""What the columns of a data set are called, and how users pick them."""

from plomdist.data.columns.fields import Coordinate, Field
from plomdist.data.columns.layout import Columns

__all__ = ["Columns", "Coordinate", "Field"]
