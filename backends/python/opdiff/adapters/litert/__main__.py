from importlib.metadata import version

from opdiff.adapters.litert import run
from opdiff.adapters.litert.rules import RULES
from opdiff.adapters.translation import serve

serve(run, RULES, name="litert", version=version("ai-edge-litert"))
