from ._diagnosing import diagnose_files as diagnose_files
from ._diagnosing import diagnosed_route as diagnosed_route
from ._monitoring import monitor_files as monitor_files
from ._monitoring import monitored_route as monitored_route
from ._route import Route as Route
from ._route import route_entries as route_entries
from ._route import rows_by_machine as rows_by_machine
from ._work import in_parallel as in_parallel
