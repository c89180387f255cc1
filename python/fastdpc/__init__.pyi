from . import neighbors as neighbors
from ._core import __version__ as __version__
from ._dpc import DPC as DPC
from ._shared import IDPC as IDPC
from ._shared import SKMDPC as SKMDPC
from ._shared import SNNDPC as SNNDPC
