// Its frame stays on the stack while the callback runs.
long through_c(long (*callback)(void)) { return callback() + 100; }
