"""Model files that run no code when they are opened, and their upgrades."""

from skfd.persistence._files import load, save
from skfd.persistence._upgrades import upgrade

__all__ = ["load", "save", "upgrade"]
