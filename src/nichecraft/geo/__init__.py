"""Grids, coordinate systems and metres on the sphere. Longitude always comes before latitude."""
