"""The run folder: checkpoint, metrics, figures, reports and export."""
