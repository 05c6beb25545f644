"""Users' arrays and files, as a matrix of samples with named columns."""

from plomdist.data.readers.absences import with_mask
from plomdist.data.readers.dataset import Dataset
from plomdist.data.readers.reading import read
from plomdist.data.readers.source import Source

__all__ = ["Dataset", "Source", "read", "with_mask"]
