description: the study's small models and Atari rates, on collected Qbert and Seaquest
extends: study
tasks: [qbert-collected, seaquest-collected]
