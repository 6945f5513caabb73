method = dict(name="joint")
