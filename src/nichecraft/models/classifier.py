"""The models as users meet them: full members of scikit-learn."""

from sklearn.base import BaseEstimator, ClassifierMixin

from nichecraft.models import base


class SuitabilityModel(base.SuitabilityModel, ClassifierMixin, BaseEstimator):
    __module__ = "nichecraft.models"
    __doc__ = base.SuitabilityModel.__doc__


def as_classifier(model: type) -> type:
    if model is base.SuitabilityModel:
        return SuitabilityModel
    namespace = {"__module__": SuitabilityModel.__module__, "__doc__": model.__doc__}
    return type(model.__name__, (model, SuitabilityModel), namespace)
