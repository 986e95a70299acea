"""An orbit relay: runs the intra-orbit rounds of one plane."""
