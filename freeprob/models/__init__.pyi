from ._attention import attention as attention
from ._dimension_values import ridge_for_dimension as ridge_for_dimension
from ._effective_dimension import effective_dimension as effective_dimension
from ._finite_size import finite_size as finite_size
from ._jacobian import jacobian as jacobian
from ._ridge import ridge as ridge
from ._spectrum import spectrum as spectrum
