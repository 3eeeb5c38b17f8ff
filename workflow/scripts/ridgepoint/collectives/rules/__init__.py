from ridgepoint.collectives.rules.rule import Rule as Rule
