# No network: splines in space, and implicit Runge-Kutta windows whose length follows their error.
name: stepped
