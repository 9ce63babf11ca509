"""Maxent: its candidate features, their exact solver, the `.lambdas` file and the estimator."""
