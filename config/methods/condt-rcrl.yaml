# ConDT with the loss that SimRCRL replaces. Not in the paper.
label: ConDT (RCRL)
conditioning: product
loss: rcrl
