"""Every key of checkpoint.pt, in the present format.

Attributes may be renamed freely, and keys may not: to change one, raise `FORMAT` and add a step to `migrations`.
"""

import numpy as np
from torch import Tensor

from pinnrun.branches.choice import Choice
from pinnrun.control.actions import Stop
from pinnrun.control.driver import DriverState
from pinnrun.control.marching import MarchingState
from pinnrun.control.state import Attempt, Best, Forecast, RunState
from pinnrun.control.stops import StopReason
from pinnrun.estimation.agreement import Agreement, Column, Wild
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.spread import Spread
from pinnrun.loss.noise import DataWeights
from pinnrun.loss.scales import Scales
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.cells import Cells
from pinnrun.representation.inputs import Corner, Inputs
from pinnrun.representation.knots import Basis, Knots
from pinnrun.representation.model import Model, Subnetwork
from pinnrun.representation.modules import Module
from pinnrun.representation.smoothness import Smoothness
from pinnrun.representation.splines import Axis, Splines
from pinnrun.representation.stepped import Windows
from pinnrun.representation.tree import Tree
from pinnrun.results.codecs import Codec, dict_with, mapping, of_type, optional, record, sequence
from pinnrun.results.history import History
from pinnrun.sampling.ground import Points
from pinnrun.stepping.comparison import Course
from pinnrun.stepping.front import Front, Strictness
from pinnrun.stepping.march import MarchState
from pinnrun.stepping.passes import Pair, PassesState
from pinnrun.stepping.window import Linearisation
from pinnrun.training.causal import CausalState
from pinnrun.training.plan import Plan
from pinnrun.training.solution import SolutionState
from pinnrun.training.summary import TrainingSummary
from pinnrun.training.trainer import Record, TrainerState

FLAG, COUNT, NUMBER, TEXT = of_type(bool), of_type(int), of_type(float, int), of_type(str)
ARRAY, TENSOR, TUPLE, DICT = of_type(np.ndarray), of_type(Tensor), of_type(tuple), of_type(dict)
COUNTS, NUMBERS, BY_NAME = sequence(COUNT), sequence(NUMBER), mapping(NUMBER)
REASON = Codec(lambda reason: reason.name.lower(), lambda name: StopReason[name.upper()])

CORNER = record(Corner, axes=COUNTS, position=NUMBERS, size=NUMBER, diffusivity=NUMBER, radius=NUMBER, exact=FLAG)
INPUTS = record(
    Inputs,
    axes=COUNTS,
    centres=NUMBERS,
    halves=NUMBERS,
    waves=COUNTS,
    custom=sequence(NUMBERS),
    corners=sequence(CORNER),
    holes=sequence(NUMBERS),
    kinks=NUMBERS,
    squares=FLAG,
    frequencies=sequence(NUMBERS),
)
CELLS = record(
    Cells,
    tree=record(Tree, low=ARRAY, high=ARRAY, axis=ARRAY, child=ARRAY),
    leaf=ARRAY,
    region=ARRAY,
    low=ARRAY,
    high=ARRAY,
    degree=COUNT,
)
SPLINES = record(
    Splines,
    axes=sequence(record(Axis, low=NUMBER, high=NUMBER, count=COUNT, tail=COUNT, periodic=FLAG)),
    prior=record(Smoothness, size=NUMBER, lengths=NUMBERS, order=NUMBER),
)
BASIS = record(Basis, knots=sequence(sequence(record(Knots, edges=ARRAY, repeats=ARRAY, degree=COUNT, periodic=FLAG))))
MODULE = record(
    Module,
    target=TEXT,
    keys=DICT,
    inputs=COUNT,
    outputs=COUNT,
    trained=mapping(COUNTS),
    fixed=mapping(TENSOR),
    marks=ARRAY,
    # Code is never stored. Whoever opens the run may put it here.
    factory=Codec(lambda _: None, lambda given: given if callable(given) else None),
)
SUBNETWORK = record(
    Subnetwork,
    head=COUNT,
    inputs=INPUTS,
    sizes=COUNTS,
    activation=TEXT,
    region=optional(COUNT),
    span=optional(NUMBERS),
    nodes=NUMBERS,
    stage_outputs=FLAG,
    active=optional(COUNTS),
    correction=FLAG,
    tangent=FLAG,
    cells=optional(CELLS),
    splines=optional(SPLINES),
    windows=optional(record(Windows, edges=ARRAY, terms=COUNT, used=ARRAY, bases=sequence(BASIS))),
    module=optional(MODULE),
)
MODEL = record(
    Model,
    members=("subnetworks", sequence(SUBNETWORK)),
    constants=sequence(TEXT),
    positive=sequence(FLAG),
    offsets=BY_NAME,
    scales=BY_NAME,
    enriched=FLAG,
    emphasis=("time_weights", NUMBERS),
)
APPROXIMATION = record(Approximation, model=MODEL, vector=TENSOR)
SOLUTION = record(SolutionState, approximation=APPROXIMATION, bounds=NUMBERS)

SCALES = record(Scales, offsets=BY_NAME, scales=BY_NAME, waves=ARRAY, lengths=ARRAY, frequencies=sequence(NUMBERS))
TRAINER = record(
    TrainerState,
    piece=("current", APPROXIMATION),
    count=COUNT,
    key=COUNTS,
    scales=SCALES,
    warmup=COUNT,
    causal_start=FLAG,
    validated_start=FLAG,
    best_vector=TENSOR,
    record=record(
        Record,
        steps=COUNT,
        drawn_at=COUNT,
        balanced_at=COUNT,
        trained=optional(ARRAY),
        held_out=optional(ARRAY),
        best=optional(ARRAY),
        best_trained=optional(ARRAY),
        trail=sequence(TUPLE, list),
    ),
    drawn=mapping(record(Points, points=ARRAY, normals=ARRAY, weights=ARRAY)),
    balance=ARRAY,
    causal=optional(
        record(
            CausalState,
            epsilon=NUMBER,
            anneal=FLAG,
            edges=ARRAY,
            axis=COUNT,
            urgency=ARRAY,
            averaged=FLAG,
            weights=ARRAY,
            raises=COUNT,
        )
    ),
    data=optional(
        record(
            DataWeights,
            counts=ARRAY,
            present=ARRAY,
            stated=ARRAY,
            relative=ARRAY,
            level=NUMBER,
            misfit=NUMBER,
            least_misfit=NUMBER,
        )
    ),
    trust=mapping(ARRAY),
    # Each optimizer spells out its own keys, in `state` and `load`, since users add optimizers.
    optimizer=DICT,
    starter=optional(DICT),
)

AGREEMENT = record(
    Agreement,
    columns=sequence(
        record(Column, observation=TEXT, label=TEXT, misfit=NUMBER, sigma=NUMBER, stated=optional(NUMBER), misses=FLAG)
    ),
    wild=sequence(record(Wild, observation=TEXT, label=TEXT, row=COUNT, sigmas=NUMBER, set_aside=FLAG)),
    misfit=NUMBER,
    count=COUNT,
    scarce=FLAG,
    may_be_own=FLAG,
    remarks=sequence(TEXT),
)
ESTIMATE = record(
    Estimate,
    corrected=APPROXIMATION,
    margin=NUMBER,
    explained=FLAG,
    residual=NUMBER,
    unexplained=NUMBER,
    losses=BY_NAME,
    worst_term=TEXT,
    worst_point=NUMBERS,
    inseparable=sequence(TEXT),
    free_field=TEXT,
    undetermined=FLAG,
    agreement=optional(AGREEMENT),
    spread=optional(record(Spread, fit=APPROXIMATION, steps=TENSOR, sizes=BY_NAME, one_sided=sequence(TEXT))),
    checked=FLAG,
    imbalance=NUMBER,
    biases=BY_NAME,
)
ANSWER = record(
    Answer,
    span=NUMBERS,
    approximation=APPROXIMATION,
    estimate=optional(ESTIMATE),
    own=optional(ESTIMATE),
    training=optional(
        record(
            TrainingSummary, trained=BY_NAME, held_out=BY_NAME, weights=BY_NAME, points=COUNT, front=optional(NUMBER)
        )
    ),
    finished=FLAG,
    network=optional(APPROXIMATION),
)

CHOICE = record(
    Choice,
    solution=optional(APPROXIMATION),
    name=TEXT,
    radius=NUMBER,
    gap=NUMBER,
    remarks=sequence(TEXT),
    pins=sequence(NUMBERS),
    provisional=FLAG,
)

MARCH = record(
    MarchState,
    plan=record(
        Strictness, stages=COUNT, order=COUNT, most=COUNT, fineness=COUNT, times=ARRAY, shares=ARRAY, variations=ARRAY
    ),
    front=optional(
        record(
            Front,
            time=NUMBER,
            length=NUMBER,
            basis=BASIS,
            start=ARRAY,
            origin=ARRAY,
            spread=ARRAY,
            moments=ARRAY,
            about=optional(record(Linearisation, time=NUMBER, states=ARRAY)),
            trend=optional(ARRAY),
            rates=optional(ARRAY),
            starved=NUMBER,
            fastest=NUMBER,
        )
    ),
    finished=APPROXIMATION,
)
PASSES = record(
    PassesState,
    answer=MARCH,
    check=MARCH,
    course=record(Course, edges=ARRAY, table=ARRAY),
    kept=optional(record(Pair, answer=APPROXIMATION, check=APPROXIMATION, reach=NUMBER, error=NUMBER, margin=NUMBER)),
    errors=NUMBERS,
)

RUN = record(
    RunState,
    tolerance=optional(NUMBER),
    estimates=COUNT,
    due=FLAG,
    forecast=optional(record(Forecast, ratio=NUMBER, gain=NUMBER, measured=FLAG)),
    attempt=record(
        Attempt,
        estimated_at=COUNT,
        stalled=FLAG,
        uncorrected=NUMBER,
        parent=NUMBER,
        newton=COUNT,
        fruitless=COUNT,
        round_error=NUMBER,
        round_residual=NUMBER,
    ),
    best=optional(record(Best, error=NUMBER, unexplained=NUMBER, found_at=COUNT, measured_at=COUNT)),
    mends=COUNT,
    restarts=COUNT,
    starts=COUNT,
    patches_failed=FLAG,
    stepping_tried=FLAG,
    passes=COUNT,
    strictness=NUMBER,
    least=NUMBER,
    floors=BY_NAME,
    limit=optional(REASON),
)
TRAINING = record(
    DriverState,
    steps=COUNT,
    run=RUN,
    march=(
        "marching",
        record(
            MarchingState,
            edges=NUMBERS,
            window=COUNT,
            fits=("trainers", COUNT),
            longest=NUMBER,
            scales=SCALES,
            plan=record(Plan, width=COUNT, waves=COUNTS, surplus=NUMBER, frequencies=sequence(NUMBERS)),
            finished=sequence(ANSWER),
            previous=sequence(APPROXIMATION),
            fit=("trainer", TRAINER),
            choice=optional(CHOICE),
            led=FLAG,
        ),
    ),
    best=optional(ANSWER),
    candidate=optional(APPROXIMATION),
    earlier=sequence(ANSWER),
    ended=optional(record(Stop, reason=REASON, words=TEXT)),
    fronts=sequence(TUPLE),
    stepping=optional(PASSES),
)

OF_ANY_RUN = {
    "config": DICT,
    "problem": record(dict, source=dict_with(name=TEXT, spec=DICT, data=DICT), drawn=DICT),
    "history": record(
        History, rows=sequence(BY_NAME, list), snapshots=sequence(TUPLE, list), measured_at=optional(COUNT)
    ),
    "seconds": NUMBER,
    "inherited_seconds": NUMBER,
    "threads": COUNT,
}
CHECKPOINT = record(dict, **OF_ANY_RUN, solution=SOLUTION, answers=sequence(ANSWER), training=TRAINING)
