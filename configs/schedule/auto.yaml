# Chosen from the problem: windows where time is long.
name: auto
