import gc

# Most of what these processes build lasts to the end, so looking for garbage in it is wasted time.
gc.set_threshold(100_000)
