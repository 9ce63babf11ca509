"""Forests and boosted trees, grown on binned predictors."""
