from ._machine import draw_bearing as draw_bearing
from ._machine import log_uniform as log_uniform
from ._population import simulate_case as simulate_case
from ._recordings import simulate_recordings as simulate_recordings
