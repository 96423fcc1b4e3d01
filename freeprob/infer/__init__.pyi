from ._estimator import CleanCovariance as CleanCovariance
from ._population import Population as Population
from ._population import population as population
from ._spikes import Spikes as Spikes
from ._spikes import spikes as spikes
from ._warnings import FitWarning as FitWarning
