import sys

from duckseal.cli import main

sys.exit(main())
