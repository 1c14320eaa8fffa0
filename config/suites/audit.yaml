description: what causes ConDT's gain; the paper's tasks and size, with controls
extends: paper
methods: [dt, condt, condt-released, dt-mlp, dt-mlp-fast, dt-scaled]
