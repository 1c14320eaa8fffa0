few: {env: pen, source: {kind: collected, episodes: 3, step_limit: 6}}
