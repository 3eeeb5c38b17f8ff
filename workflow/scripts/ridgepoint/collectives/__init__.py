"""The collectives study: plan, measure, parse, decide, apply and confirm."""
