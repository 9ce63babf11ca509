from .base import SuitabilityModel as SuitabilityModel
