"""An orbit relay: the client of a plane."""
