"""Time in windows of adaptive length: splines in space, and Runge–Kutta stages in time."""
