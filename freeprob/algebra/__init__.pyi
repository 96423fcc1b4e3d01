from ._brown import BrownMeasure as BrownMeasure
from ._expression import Expression as Expression
from ._makers import gaussian as gaussian
from ._makers import haar_unitary as haar_unitary
from ._makers import hermitian as hermitian
from ._makers import rotated as rotated
