# Thesis Table 3.1.
rows = [
    dict(config=f"{method}/voc_{task}", grid={"scenario.setting": ["disjoint", "overlapped"]})
    for task in ("19-1", "15-5", "15-1")
    for method in ("ft", "pi", "ewc", "rw", "lwf", "lwf_mc", "ilt", "mib")
] + [dict(config="joint/voc")]
