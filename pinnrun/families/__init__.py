"""One answer for a whole family of problems: some members are solved, and the others are interpolated."""
