# Audit: DT with the two-layer encoders that the authors' code gives only to ConDT.
label: DT+MLP
only: [gym, adroit]
settings:
  model: {encoder: mlp}
