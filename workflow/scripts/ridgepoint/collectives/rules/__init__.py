from ridgepoint.collectives.rules.qz import Rule as Rule
