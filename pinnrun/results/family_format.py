"""The keys of a family's checkpoint.pt, under the rules of `format`."""

from pinnrun.control.verdict import Finding
from pinnrun.families.blend import Fitted
from pinnrun.families.kernel import Kernel
from pinnrun.families.kriging import Kriging
from pinnrun.families.member import MemberState
from pinnrun.families.moving_mesh import MovingMesh
from pinnrun.families.response import Response
from pinnrun.families.state import FamilyState
from pinnrun.problem.ranges import Ranges
from pinnrun.results.codecs import mapping, optional, record, sequence
from pinnrun.results.format import (
    ANSWER,
    ARRAY,
    BY_NAME,
    COUNT,
    COUNTS,
    FLAG,
    NUMBER,
    NUMBERS,
    OF_ANY_RUN,
    REASON,
    TEXT,
)

KRIGING = record(
    Kriging,
    kernel=record(Kernel, warp=ARRAY, metric=ARRAY, power=NUMBER, nugget=NUMBER, cubic=FLAG),
    unit=ARRAY,
    trend=ARRAY,
    linear=COUNTS,
    values=ARRAY,
)
RANGES = record(Ranges, names=sequence(TEXT), low=ARRAY, high=ARRAY)
RESPONSE = record(
    Response,
    ranges=RANGES,
    size=KRIGING,
    mean=KRIGING,
    shape=KRIGING,
    scaled=FLAG,
    skeleton=ARRAY,
    centres=ARRAY,
    spreads=ARRAY,
    mixing=ARRAY,
    cut=NUMBER,
    floor=NUMBER,
    strictness=ARRAY,
)
MEMBER = record(
    MemberState,
    design=ARRAY,
    answers=sequence(ANSWER),
    status=TEXT,
    errors=BY_NAME,
    noise=BY_NAME,
    deviations=BY_NAME,
    constant=sequence(TEXT),
    findings=sequence(record(Finding, cause=TEXT, text=TEXT, remedy=TEXT)),
    remarks=sequence(TEXT),
    loss=BY_NAME,
    sign=NUMBER,
)
FAMILY = record(
    FamilyState,
    members=sequence(MEMBER),
    queue=sequence(ARRAY),
    used=COUNT,
    fitted=mapping(record(Fitted, response=optional(RESPONSE), own=ARRAY, doubt=NUMBER, worst=NUMBER)),
    cut=NUMBER,
    mesh=optional(
        record(MovingMesh, ranges=RANGES, shaping=ARRAY, nodes=ARRAY, cells=ARRAY, modes=ARRAY, amounts=KRIGING)
    ),
    checking=FLAG,
    tuned=COUNT,
    trail=sequence(NUMBERS),
    arrived=COUNT,
    ending=optional(REASON),
)

CHECKPOINT = record(dict, **OF_ANY_RUN, family=FAMILY)
