# The learned transformation alone.
label: DT+Prod
conditioning: product
