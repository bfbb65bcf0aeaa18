"""The arguments that the commands share."""

from rarefy.runtime.host import default_threads

from .workloads import WORKLOADS


def parse(parser, kernels=tuple(WORKLOADS), scale=1.0):
    parser.add_argument("kernels", nargs="*", default=kernels, help=", ".join(WORKLOADS))
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--scale", type=float, default=scale, help="of the generated inputs")
    args = parser.parse_args()
    if unknown := set(args.kernels) - set(WORKLOADS):
        parser.error(f"there is no kernel {unknown.pop()}; choose from {', '.join(WORKLOADS)}")
    return args
