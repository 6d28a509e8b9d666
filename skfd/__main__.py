"""``python -m skfd`` is the ``skfd`` command."""

import sys

from skfd.cli import main

if __name__ == "__main__":
    sys.exit(main())
