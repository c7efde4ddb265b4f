"""A curriculum and a Gymnasium environment for training agents."""
