"""Makes an error of each deprecation warning that our own call causes. Python runs this when it is on PYTHONPATH."""

import warnings

# FastAPI, Starlette and torch announce theirs as UserWarning.
CATEGORIES = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, UserWarning)
OUR_MODULES = r"(signserve|tests|benchmarks)(\.|$)"

for category in CATEGORIES:
    warnings.filterwarnings("error", category=category, module=OUR_MODULES)
