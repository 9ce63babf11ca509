"""The workflow: a study's settings, its tasks, and the folder that holds its results."""
