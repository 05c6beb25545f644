import os
from pathlib import Path

# Tests start other processes, which import the shared modules beside this file.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
