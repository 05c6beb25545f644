"""Application AP2 of Soize and Ghanem (2020, Section 7): a beam with a random elasticity field."""

from plomdist.problems.ap2.assessment import PAPER_TABLE, model_response
from plomdist.problems.ap2.elasticity import Beam, draw_angles
from plomdist.problems.ap2.field import EXPERIMENT_LAW, TRAINING_LAW, FieldLaw, RandomField
from plomdist.problems.ap2.generate import experiment, training_set
from plomdist.problems.ap2.mesh import Mesh

__all__ = [
    "EXPERIMENT_LAW",
    "PAPER_TABLE",
    "TRAINING_LAW",
    "Beam",
    "FieldLaw",
    "Mesh",
    "RandomField",
    "draw_angles",
    "experiment",
    "model_response",
    "training_set",
]
