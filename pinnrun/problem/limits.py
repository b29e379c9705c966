"""Bounds on a problem file. They lie far above any real problem, and keep a refusal quick."""

FILE_BYTES = 128 * 1024
# Counted with every alias written out.
FILE_VALUES = 20_000
FILE_NESTING = 20

NAME_LENGTH = 40
COORDINATES = 10
# Counted over all cases.
FIELDS = 100
CASES = 30
SHAPES = 1_000
VARIED = 8
# The widest range of a coordinate, and one over the narrowest. A volume must still fit in float64.
RANGE = 1e50

EXPRESSION_LENGTH = 4_000
EXPRESSION_NESTING = 30
DEFINITION_NESTING = 30
# Operations in one expression, and their depth, with its definitions and derivatives written out.
EXPANDED_SIZE = 20_000
EXPANDED_NESTING = 60
# Operations read and differentiated for a whole problem.
WORK = 100_000

DERIVATIVE_ORDER = 12
EXPONENT = 200
SYNTHETIC_POINTS = 1_000_000

LAW_ARGUMENTS = 2
TABLE_ARGUMENTS = 3
# The nodes of a table's grid. Its interpolant has two coefficients for each along every axis.
GRID_NODES = 2_000_000
# Scattered rows are joined by one dense system, and each value sums over them all.
SCATTERED_ROWS = 5_000
