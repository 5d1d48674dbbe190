"""Features, prepared once per fit for the search for cuts."""
