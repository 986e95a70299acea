"""Models, local training and inference."""
