from ._match import UNLABELLED as UNLABELLED
from ._match import Match as Match
from ._match import Modes as Modes
from ._match import Sample as Sample
from ._match import match_modes as match_modes
from ._reading import familiarity as familiarity
from ._reading import odds_of_rows as odds_of_rows
from ._reading import probabilities as probabilities
