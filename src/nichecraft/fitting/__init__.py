"""Recipes, the one validation loop, tuning, explanation and saved models."""
