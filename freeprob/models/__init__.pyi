from ._attention import attention as attention
from ._effective_dimension import effective_dimension as effective_dimension
from ._jacobian import jacobian as jacobian
from ._ridge import ridge as ridge
from ._spectrum import spectrum as spectrum
