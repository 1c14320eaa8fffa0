rerun-incomplete: true
show-failed-logs: true
quiet: [host]
keep-going: true
scheduler: greedy  # the jobs are alike, so solving for the best order gains nothing
