label: DC
backbone: convformer.py:ConvFormer
