# Thesis Table 3.3, which averages the two class orders.
rows = [
    dict(config=f"{method}/ade_{task}", grid={"scenario.order": ["A", "B"]})
    for task in ("100-50", "100-10", "50-50")
    for method in ("ft", "lwf", "lwf_mc", "ilt", "mib")
] + [dict(config="joint/ade")]
average = ["scenario.order"]
