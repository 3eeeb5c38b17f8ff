"""Makes the calls given as JSON, and prints their statuses. With the stand-ins idle, no operand is read."""

import json
import os
import sys
from ctypes import c_void_p

import numpy as np
from blas import Blas, Call, random_operands

blas, statuses = Blas(), []
for call in (Call(**fields) for fields in json.loads(sys.argv[1])):
    if "idle" in os.environ.get("STANDIN_MOOD", ""):
        a, b, c, bias = (c_void_p(number << 40) for number in range(1, 5))
        statuses.append(blas.call(call, a, b, c, c, bias))
    else:
        statuses.append(blas.run(call, random_operands(call, np.random.default_rng(0)))[0])
print(json.dumps(statuses))
