extends: mine
methods: [dt, warm, scaled, linear]
settings: {training: {snapshots: 1}}
