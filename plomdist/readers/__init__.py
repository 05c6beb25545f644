"""Users' arrays and files, as a matrix of samples with named columns."""

from plomdist.readers.dataset import Dataset
from plomdist.readers.opening import read
from plomdist.readers.source import Source

__all__ = ["Dataset", "Source", "read"]
