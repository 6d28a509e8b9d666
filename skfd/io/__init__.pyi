from ._listing import Entry as Entry
from ._listing import Files as Files
from ._listing import list_files as list_files
from ._listing import read_recordings as read_recordings
from ._manifest import parse_bearing as parse_bearing
from ._names import has_ambiguous_date as has_ambiguous_date
from ._reader import read_recording as read_recording
