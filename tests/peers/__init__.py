"""Runs the installed test suites of SciPy, scikit-learn, pyresample and pykdtree against the drop-ins."""
