rerun-incomplete: true
rerun-triggers: [mtime]  # a changed setting or class gives a file another path
show-failed-logs: true
quiet: [host]
keep-going: true
scheduler: greedy  # the jobs are alike, so solving for the best order gains nothing
