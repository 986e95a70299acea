"""Where satellites are, and what they can see."""
