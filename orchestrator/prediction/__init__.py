"""Using a run's models afterwards."""
