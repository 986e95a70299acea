"""What runs in a process that hosts nodes."""
