from ._bearing import Bearing as Bearing
from ._files.manifest import read_recordings as read_recordings
from ._files.reader import read_recording as read_recording
from ._recording import Recording as Recording
from ._windows import make_windows as make_windows
from ._windows import split_recordings as split_recordings
