"""Commands that read a finished log: replay, compare, backtest, validate and init."""
