"""Which problems can be stepped."""

from functools import lru_cache

from pinnrun.problem.model import Problem
from pinnrun.stepping.collocated import collocated, collocation_basis
from pinnrun.stepping.form import NotSteppable, form_of
from pinnrun.stepping.immersed import weak_form
from pinnrun.stepping.meshing import first_edges


@lru_cache(maxsize=8)
def why_not_stepped(problem: Problem) -> str | None:
    try:
        form = form_of(problem)
        if problem.space.is_box:
            collocated(form, collocation_basis(form, first_edges(form), 4))
        else:
            weak_form(form)
    except NotSteppable as error:
        return str(error)
    return None
