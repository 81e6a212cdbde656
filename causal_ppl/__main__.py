"""python -m causal_ppl"""

import sys

from causal_ppl.cli import main

if __name__ == "__main__":
    sys.exit(main())
