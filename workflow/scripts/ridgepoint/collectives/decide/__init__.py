from ridgepoint.collectives.decide.winners import decide as decide
