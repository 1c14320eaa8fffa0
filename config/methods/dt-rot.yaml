# Separation with nothing learned: a fixed rotation for each bucket of return.
label: DT+Rot
conditioning: rotation
