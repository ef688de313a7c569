import sys

from foldline.app.cli import main

sys.exit(main())
