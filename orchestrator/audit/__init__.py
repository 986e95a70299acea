"""`fedorbit audit`: checks a run from its files, with none of the code that simulated it."""
