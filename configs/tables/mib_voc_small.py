# Tables 3.1 and 3.2 with the small recipe, overlapped.
rows = [
    *[
        dict(config=f"{method}/voc_15-5_small")
        for method in ("mib", "ft", "lwf", "ilt", "lwf_mc", "ewc", "pi", "rw")
    ],
    dict(config="joint/voc_small"),
    dict(
        name="15-5 LwF +CE",
        config="lwf/voc_15-5_small",
        options={"method.supervision.type": "UnbiasedCrossEntropyLoss"},
    ),
    dict(name="15-5 LwF +CE +KD", config="mib/voc_15-5_small", options={"method.init": None}),
    dict(config="mib/voc_15-1_small"),
    dict(config="ft/voc_15-1_small"),
]
