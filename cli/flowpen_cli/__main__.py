import sys

from flowpen_cli.main import main

sys.exit(main())
