# Step 0 gathers the statistics of all three methods, so that they can share one base step.
method = dict(
    first_step=dict(
        hooks=dict(ewc=dict(type="EWCHook"), pi=dict(type="PIHook"), rw=dict(type="RWHook")),
    ),
)
