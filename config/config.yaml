# Any key may also be given after --config. docs/configuration.md lists them.
suite: quick
