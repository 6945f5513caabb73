# Thesis Table 3.2: from LwF to MiB, one part at a time. The weights of the two middle rows
# are unpublished; here each distillation loss keeps the weight of the method it comes from.
rows = [
    dict(name=f"{task} {name}", config=f"{method}/voc_{task}", options=options)
    for task in ("19-1", "15-5", "15-1")
    for name, method, options in (
        ("LwF", "lwf", {}),
        ("+CE", "lwf", {"method.supervision.type": "UnbiasedCrossEntropyLoss"}),
        ("+KD", "mib", {"method.init": None}),
        ("+init", "mib", {}),
    )
]
