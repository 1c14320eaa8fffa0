# The contrastive loss alone.
label: ConDT w/o Prod
conditioning: token
loss: simrcrl
