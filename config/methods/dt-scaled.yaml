# Audit: DT with the return scale that the authors' code gives only to the product methods.
label: DT (scaled)
only: [qbert, seaquest]
overrides:
  qbert:
    model: {return_scale: 15000}
  seaquest:
    model: {return_scale: 1500}
