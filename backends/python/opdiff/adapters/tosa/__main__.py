from importlib.metadata import version

from opdiff.adapters.tosa import run
from opdiff.adapters.tosa.rules import RULES
from opdiff.adapters.translation import serve

serve(run, RULES, name="tosa", version=version("tosa-tools"))
