"""The scikit-learn face: estimators check their parameters, then delegate."""
