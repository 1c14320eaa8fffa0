label: DT (held return)
extends: dt
inference: held.py:HeldReturn
