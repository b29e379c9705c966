"""How to write what the language lacks. Each is said where that is refused."""

MOVING = (
    "A boundary that moves is mapped to a fixed one. For 0 < X < s(t), let x = X/s run over [0, 1] and make s a field. "
    "Then u_X is u_x/s, and u_t at a fixed X is u_t - x*s_t/s*u_x. See examples/melting.yaml."
)
PAST = (
    "An integral over past time is one more field: for I, the integral of f, write I_t = f and the initial I = 0. "
    "A memory exp(-(t - s)/tau) gives I_t = f - I/tau, and a sum of those takes a field for each."
)
