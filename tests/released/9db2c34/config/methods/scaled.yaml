conditioning: scaled.py:Scaled
