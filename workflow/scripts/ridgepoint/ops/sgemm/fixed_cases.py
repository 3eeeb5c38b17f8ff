"""The products that every run verifies and sanitizes, whatever its settings."""

from ridgepoint.ops.sgemm.case import Case

LAYOUTS = ("NN", "NT", "TN", "TT")

SMALL_CASES = (
    *(Case.square(size) for size in (1, 4, 31, 32, 33, 100, 128, 1000)),
    Case(1, 260, 516),
    Case(7, 1001, 333),
    Case(515, 1, 77),
    Case(129, 257, 1),
    Case(36, 8, 4100),
    Case(200, 388, 132),
    Case(257, 129, 511),
    Case(8, 132, 260, alpha=-1.5, beta=0.75),
    Case(9, 133, 261, alpha=-1.5, beta=0.75, pad=3),
    Case(260, 132, 68, alpha=-1.5, beta=0.75, pad=4),
    Case(260, 132, 68, alpha=0.5, beta=1.0, pad=1),
    Case(1301, 2051, 19, alpha=-1.5, beta=0.75, pad=2),
    Case(65, 67, 69, alpha=0.0, beta=-2.0),
)
# For the launchers that declare these features: thin, tall, short and long, aligned and not.
FEATURE_CASES = (
    *(
        Case(*sides, layout=layout, **rest)
        for layout in LAYOUTS[1:]
        for sides, rest in (
            ((1, 260, 516), {}),
            ((515, 3, 77), {}),
            ((24, 1028, 1024), {}),
            ((257, 129, 511), {"alpha": -1.5, "beta": 0.75, "pad": 3}),
            ((1301, 2051, 19), {}),
            ((1100, 1160, 1028), {"pad": 4}),
        )
    ),
    *(Case(130, 132, 68, layout=layout, batch=5, pad=4) for layout in LAYOUTS),
    Case(7, 133, 261, beta=0.75, pad=1, batch=3),
    Case(300, 260, 1024, batch=3, shared="A"),
    Case(8, 516, 516, layout="NT", batch=4, shared="B"),
    Case(512, 512, 64, layout="NT", batch=20),
    Case(512, 64, 512, batch=20),
    Case(1, 260, 516, bias=True),
    Case(515, 1, 77, bias=True),
    Case(36, 8, 4100, bias=True),
    Case(1301, 2051, 19, alpha=-1.5, beta=0.75, pad=2, bias=True),
    Case(1100, 1160, 1028, layout="NT", bias=True),
    Case(257, 129, 511, alpha=0.5, beta=1.0, pad=1, layout="TN", batch=2, bias=True),
)

SANITIZED = (
    Case(67, 132, 100),
    Case(5, 131, 67, beta=1.0),
    Case(67, 132, 100, layout="NT", bias=True),
    Case(67, 132, 100, layout="TN", batch=2),
    Case(5, 131, 67, beta=1.0, layout="TT", batch=2, shared="B", bias=True),
    Case(67, 132, 100, inputs="extreme"),
    Case(67, 132, 100, inputs="inf_nan"),
)
SANITIZED_FOR_NEW_PATHS = (
    Case(1, 516, 1028),
    Case(32, 516, 516),
    Case(517, 3, 261),
    Case(300, 388, 260),
    Case(2052, 2052, 132),
    Case(1301, 2051, 19),
    Case(32, 516, 516, layout="NT"),
    Case(300, 388, 260, layout="TT", batch=2, bias=True),
)
