method = dict(name="ft")
