"""The orchestrator: clock, launching, run folder and command line."""
