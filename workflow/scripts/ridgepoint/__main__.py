import sys

from ridgepoint.core.job_server import hand_over

match sys.argv:
    case [_, "stage", "--log", _, "job", *_]:
        hand_over()

from ridgepoint.cli import main

main()
