"""`python -m numahac` is the command line."""

import sys

from numahac.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
