"""Model files, and other libraries' formats."""
