import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAM = os.environ.get("TROUPE", ROOT / "build/troupe")
