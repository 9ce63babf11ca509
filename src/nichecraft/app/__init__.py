"""The web app. It edits a study and shows results, and holds no analysis."""
