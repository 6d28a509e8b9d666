from ._history import ASSESSMENT_COLUMNS as ASSESSMENT_COLUMNS
from ._history import Period as Period
from ._history import add_period as add_period
from ._history import follow as follow
from ._history import learn_periods as learn_periods
from ._levels import level_table as level_table
from ._monitor import Monitor as Monitor
from ._watch import check_sensitivity as check_sensitivity
