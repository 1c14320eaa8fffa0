# The whole method, as the paper describes it.
label: ConDT
conditioning: product
loss: simrcrl
