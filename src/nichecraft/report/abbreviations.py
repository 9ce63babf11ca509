"""The abbreviations that a page uses, each spelt out once."""

import re

ABBREVIATIONS = {
    "AIC": "Akaike's information criterion, which weighs a model's fit against its complexity",
    "AICc": "Akaike's information criterion, corrected for a small sample",
    "AUC": "area under the receiver operating characteristic curve",
    "AUC-PRG": "area under the precision-recall-gain curve",
    "CC0": "the Creative Commons dedication to the public domain",
    "CC BY": "the Creative Commons licence that asks for credit; NC adds non-commercial use only",
    "CHELSA": "Climatologies at High Resolution for the Earth's Land Surface Areas",
    "CMIP6": "the sixth phase of the Coupled Model Intercomparison Project",
    "COR": "correlation between the predictions and presence",
    "EPSG": "the European Petroleum Survey Group's register of coordinate systems",
    "FPB": "the F-measure for presence and background data",
    "GAM": "generalised additive model",
    "GBIF": "Global Biodiversity Information Facility",
    "GLM": "generalised linear model",
    "kNNDM": "k-fold nearest-neighbour distance matching",
    "MARS": "multivariate adaptive regression splines",
    "MCC": "Matthews correlation coefficient",
    "MESS": "multivariate environmental similarity surface",
    "ODMAP": "Overview, Data, Model, Assessment and Prediction: a standard for reporting a model",
    "PW-OOA": "presence-weighted observer-oriented approach",
    "RCP": "Representative Concentration Pathway, a scenario of greenhouse gases",
    "REML": "restricted maximum likelihood",
    "SD": "standard deviation",
    "SSP": "Shared Socioeconomic Pathway, a scenario of development and emissions",
    "TGOB+": "smoothed target-group occurrence background",
    "TSS": "true skill statistic: sensitivity plus specificity, less 1",
    "VIF": "variance inflation factor; above 10, other predictors largely repeat this one",
    "WGS": "World Geodetic System",
}
_PATTERN = re.compile(
    rf"\b(?:{'|'.join(map(re.escape, sorted(ABBREVIATIONS, key=len, reverse=True)))})(?![A-Za-z])"
)
# References hold authors' initials.
_TEXT = re.compile(r'<ul class="source">.*?</ul>|>([^<]*[A-Z]{2}[^<]*)', re.S)


def used_in(html: str) -> dict[str, str]:
    found = set(_PATTERN.findall("\n".join(set(_TEXT.findall(html)))))
    return {short: spelt for short, spelt in ABBREVIATIONS.items() if short in found}
