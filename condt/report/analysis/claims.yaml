# The paper's claims about scores, by number, as a suite would state them. Claim 8 is about
# embeddings, and is in claims.py. `reported` says that the authors give the gain's size, and
# `percent` is their mean, over all the claim's tasks, of the percentage gain in raw return.
"1": {name: ConDT beats DT in Gym, better: condt, than: dt, tasks: gym, reported: true, percent: 10}
"2": {name: ConDT beats DT in Atari, better: condt, than: dt, tasks: atari, reported: true, percent: 39}
"3": {name: ConDT beats DT in Adroit, better: condt, than: dt, tasks: adroit, reported: true}
"4":
  name: ConDT earns three times DT's return in Qbert
  better: condt
  than: dt
  tasks: qbert
  measure: raw
  times: 2.5
  aside: condt-no-prod
  remarks:
    - >-
      The verdict accepts any ratio that rounds to three. The paper's table gives 1.71 for ConDT,
      and 2.85 for ConDT w/o Prod, whose bar the poster labels "ConDT".
"5":
  name: A fixed rotation by return already beats DT
  better: dt-rot
  than: dt
  measure: normalized
  reported: true
"6":
  name: Each part of ConDT contributes
  better: condt
  than: [dt-prod, condt-no-prod]
  measure: normalized
"7":
  name: SimRCRL is better than RCRL's loss (our question, not the paper's)
  better: condt
  than: condt-rcrl
  measure: normalized
