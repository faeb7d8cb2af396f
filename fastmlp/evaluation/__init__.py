"""How well a model does: one `Meter`, baselines, and the `Report`."""
