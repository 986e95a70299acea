"""The engine: simulated time, faults in force, batteries, supervision, checkpoints and scoring."""
