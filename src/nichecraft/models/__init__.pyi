from .base import SuitabilityModel as SuitabilityModel
from .maxent.estimator import Maxent as Maxent
from .regression.gam import GAM as GAM
from .regression.glm import GLM as GLM
from .regression.lasso import Lasso as Lasso
