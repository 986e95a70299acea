"""The agents that run a `Strategy`, on the public interface alone.

A client sends the ground a `request`. The ground answers with its `ground_model` or, if the client
has that already, with `unchanged`. A relay then sends each member the `orbit_model`, and gets a
`satellite_update` back. Last, the client sends its `orbit_update` down.
"""

REQUEST, GROUND_MODEL, UNCHANGED, DELAYED = "request", "ground_model", "unchanged", "delayed"
ORBIT_MODEL, SATELLITE_UPDATE, LOW_BATTERY = "orbit_model", "satellite_update", "low_battery"
ORBIT_UPDATE = "orbit_update"
