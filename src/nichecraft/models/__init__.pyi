from typing import Any

from .classifier import SuitabilityModel as SuitabilityModel
from .default import DefaultEnsemble as DefaultEnsemble
from .ensemble import Ensemble as Ensemble
from .envelopes import Bioclim as Bioclim
from .envelopes import Domain as Domain
from .envelopes import Mahalanobis as Mahalanobis
from .kernels.gaussian_process import GaussianProcess as GaussianProcess
from .kernels.svm import SVM as SVM
from .maxent.estimator import Maxent as Maxent
from .neural_network import NeuralNetwork as NeuralNetwork
from .occupancy.estimator import Occupancy as Occupancy
from .regression.gam import GAM as GAM
from .regression.glm import GLM as GLM
from .regression.lasso import Lasso as Lasso
from .regression.mars import MARS as MARS
from .regression.zero_inflated import ZeroInflatedGLM as ZeroInflatedGLM
from .trees.boosted import BoostedTrees as BoostedTrees
from .trees.forests import DownsampledForest as DownsampledForest
from .trees.forests import ExtraTrees as ExtraTrees
from .trees.forests import ShallowForest as ShallowForest

def bare(name: str) -> Any: ...
