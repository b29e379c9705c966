"""The equation that the data identify."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.problem.symbols import DOMAIN
from pinnrun.results.notation import Mathtext
from pinnrun.results.typeset import Typesetter, declared_functions

if TYPE_CHECKING:
    from pinnrun.results.figures.view import RunView

MOST_FORMULAS = 4
# Longer than this, in characters, a formula is too small to read on one line.
LONGEST_FORMULA = 200


def identified(view: RunView) -> list[str]:
    """The equations and conditions that hold an unknown constant, with its value written in, as mathtext."""
    problem, constants = view.problem, view.solution.constants
    found = [each for each in problem.unknowns if np.isfinite(constants.get(each.name, np.nan))]
    # One that each case has to itself, as `c0.hot`, has no one value to write in.
    found = [each for each in found if each.name.isidentifier()]
    values = {each.name: f"{constants[each.name]:.6g}" for each in found}
    symbols = [each.symbol for each in found]
    terms = [term for term in problem.terms if any(residual.has(*symbols) for residual in term.residuals)]
    texts = [text for term in sorted(terms, key=lambda term: term.place != DOMAIN) for text in term.texts]
    stated = [text for text in dict.fromkeys(texts) if len(text) <= LONGEST_FORMULA][:MOST_FORMULAS]
    # An unknown that enters only through a definition is given beside the equations.
    hidden = [name for name in values if name not in re.findall(r"\w+", " ".join(stated))]
    typesetter = Typesetter(Mathtext(), declared_functions(problem.source["spec"]))
    formulas = [typesetter.equation(text, values) for text in stated]
    return formulas + [typesetter.equation(f"{name} = {values[name]}") for name in hidden[:MOST_FORMULAS]]
