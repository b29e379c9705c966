"""Which solution a problem with several should return: a mode of an eigenproblem, or a branch of a nonlinear one."""
