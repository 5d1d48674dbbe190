"""Fitted trees as frozen host arrays, and prediction with them."""
