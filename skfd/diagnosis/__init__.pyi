from ._diagnoser import BearingDiagnoser as BearingDiagnoser
from ._evidence import window_evidence as window_evidence
from ._verdicts import diagnose as diagnose
