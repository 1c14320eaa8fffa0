# Audit: DT+MLP with its embeddings trained as fast as the authors' code trains ConDT's.
label: DT+MLP (fast)
only: [gym]
settings:
  model: {encoder: mlp}
  training: {embedding_rate: 6.0e-3}
