"""A testbed for federated learning on low-orbit satellite constellations."""
