from ridgepoint.collectives.decide.decision import decide as decide
