"""Plans a run, takes it through its steps, scores them, and keeps the work folder."""
