from .columns import find_column as find_column
from .formats import read_table as read_table
from .read import read_records as read_records
from .reading import Reading as Reading
from .table import FLAGS as FLAGS
from .table import REASONS as REASONS
from .table import Records as Records
from .values import numbers as numbers
