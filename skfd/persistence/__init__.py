"""Model files that run no code when they are opened, and their upgrades."""

from skfd.persistence._files import load, load_pickle, save
from skfd.persistence._scikit_learn import CalibrationScores
from skfd.persistence._upgrades import upgrade

__all__ = ["CalibrationScores", "load", "load_pickle", "save", "upgrade"]
