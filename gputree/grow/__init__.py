"""Growing trees. Start with `levels`."""
