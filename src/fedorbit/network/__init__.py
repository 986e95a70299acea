"""Link windows: planned by the orchestrator, enforced by the nodes."""
