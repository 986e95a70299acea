"""How nodes call each other: over gRPC, or within one process."""
