"""Trees as people read them."""
