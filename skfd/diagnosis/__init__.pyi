from ._diagnoser import BearingDiagnoser as BearingDiagnoser
from ._verdicts import diagnose as diagnose
