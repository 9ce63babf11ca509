"""Projecting models onto rasters, a tile at a time."""
