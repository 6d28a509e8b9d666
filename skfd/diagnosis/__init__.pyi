from ._correction import CorrectionClassifier as CorrectionClassifier
from ._diagnoser import BearingDiagnoser as BearingDiagnoser
from ._findings import find_in_recording as find_in_recording
from ._findings import most_faulty as most_faulty
from ._reader import FaultLineReader as FaultLineReader
from ._verdicts import diagnose as diagnose
from ._votes import running_windows as running_windows
from ._votes import window_votes as window_votes
