from ._actions import action as action
from ._assessment import NO_DATA as NO_DATA
from ._iso import zone_boundaries as zone_boundaries
from ._measurements import Measurement as Measurement
from ._measurements import measure_recordings as measure_recordings
from ._monitor import ASSESSMENT_COLUMNS as ASSESSMENT_COLUMNS
from ._monitor import Monitor as Monitor
from ._watch import ALERT as ALERT
