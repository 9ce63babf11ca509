"""Logistic regressions on functions of single predictors. All of them score as `Additive`."""
