import sys

from opgrad_cli.main import main

sys.exit(main())
