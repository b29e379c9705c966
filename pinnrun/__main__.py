"""`python -m pinnrun` is the `pinnrun` command."""

import sys

from pinnrun.cli.main import main

sys.exit(main())
