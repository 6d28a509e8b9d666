from ._consulting import Consultant as Consultant
from ._correction import CorrectionClassifier as CorrectionClassifier
from ._diagnose import VERDICT_COLUMNS as VERDICT_COLUMNS
from ._diagnose import diagnose as diagnose
from ._diagnose import sound_probabilities as sound_probabilities
from ._diagnose import verdict_rows as verdict_rows
from ._diagnoser import BearingDiagnoser as BearingDiagnoser
from ._reader import FaultLineReader as FaultLineReader
