# The network behind the published few-shot scores.
_base_ = ["deeplabv3_iabn_r101.py"]
model = dict(decode_head=dict(signed=True, loss_decode=dict(avg_non_ignore=True)))
