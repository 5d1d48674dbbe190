"""Many trees as one model: boosting and bagging."""
