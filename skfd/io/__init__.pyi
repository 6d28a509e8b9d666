from ._manifest import read_recordings as read_recordings
from ._reader import read_recording as read_recording
