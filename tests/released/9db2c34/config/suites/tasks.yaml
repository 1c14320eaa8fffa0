extends: mine
tasks: [drift, again, twice]
methods: [dt]
