import signal

import matplotlib
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A background job inherits SIG_IGN, and would pass it on to the subprocesses that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
