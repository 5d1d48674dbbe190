"""What the user passed, as checked arrays and a schema. Inputs are never modified."""
