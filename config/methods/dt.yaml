# The baseline: the return-to-go is a token of its own.
label: DT
conditioning: token
