"""The ground station: the parameter server behind all antenna sites."""
