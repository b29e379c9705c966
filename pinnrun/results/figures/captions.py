"""Each figure's title and caption, by the name of its file, in the order of a report."""

CAPTIONS = {
    "equation": ("The identified equation", "The unknown constants are written in at the values found."),
    "data": ("Readings and fit", "A band is two standard errors of the fit on each side. An unreliable run has none."),
    "misfits": ("Misfits", "Noise scatters evenly about zero. A pattern means drift, or a fault in the model."),
    "correlations": ("Correlations", "Each region holds the true pair of values with the chance that it names."),
    "laws": ("Laws", "The solution stays between the dotted lines. Beyond them a law rests on its prior alone."),
    "unknown_fields": ("Unknown fields", "With their bands, the places of the readings, and any truth."),
    "streamlines": (
        "Streamlines",
        "Over the vector's size. On a slice of a solid, they follow its part in that plane.",
    ),
    "deformed": ("Deformed shape", "Coloured by the true size of the displacement. The orange outline is undeformed."),
    "surface": ("Surface", "The solid from two opposite sides. Shading darkens the faces that turn from the light."),
    "solution": ("Solution", "A reference shares the solution's scale. The error is the absolute difference."),
    "outputs": ("Outputs", "Those that depend on some of the coordinates only."),
    "profiles": ("Profiles", "The solution at chosen times."),
    "lines": ("Along lines", "The solution on the lines that the problem names."),
    "enrichment": ("Enrichment", "The network's part, the enrichment's part, and their sum."),
    "animation": ("Animation", "The solution in time, on a fixed scale."),
    "estimated_error": ("Estimated error", "In the field's own units, and made without any reference."),
    "error_against_time": ("Error against time", "The mean over space of the absolute error."),
    "residual": ("Residual", "How far each equation is from holding, in its own units."),
    "points": ("Points", "Where the equations and conditions were enforced at the end of the network's training."),
    "patches": (
        "Patches",
        "Each box holds a polynomial of its own. Beneath is the estimated error of the worst field.",
    ),
    "windows": ("Windows", "Time was stepped. Windows and cells are short where the solution changes fast."),
    "history": ("History", "Losses, errors and unknowns against the step. Dotted lines mark the time windows."),
    "causal_front": ("Causal front", "A time slice gains weight once the slices before it are learned."),
    "spectrum": ("Spectrum", "Which frequencies the network has learned, and when."),
}
