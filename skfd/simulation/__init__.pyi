from ._machine import draw_machine as draw_machine
from ._machine import log_uniform as log_uniform
from ._population import simulate_like as simulate_like
from ._recordings import simulate_recordings as simulate_recordings
