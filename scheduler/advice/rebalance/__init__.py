"""`rebalance`: moves of running pods that reach a goal. It only reads."""
