from . import metrics as metrics
from . import models as models
from .errors import NichecraftError as NichecraftError
