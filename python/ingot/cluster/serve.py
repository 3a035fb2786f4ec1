"""Serves a model over HTTP with Ray Serve: POST a picture to /detect, /classify or /segment."""

import argparse
import contextlib
import signal
import socket
import sys
from typing import NoReturn

from ingot.cluster.setup import add_cluster_arguments, join_cluster
from ingot.tasks import positive, run_command

APPLICATION, HEALTH = "ingot", "ingot-health"
USUAL_BATCH = 4


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ingot-serve", description=__doc__)
    add_cluster_arguments(parser, "--replicas")
    parser.add_argument(
        "--host", default="127.0.0.1", help="default: loopback; 0.0.0.0 lets anyone in"
    )
    parser.add_argument("--port", type=positive, default=8000, help="default: 8000")
    parser.add_argument(
        "--batch-wait", type=float, default=2, metavar="MS", help="for a batch to fill; default: 2"
    )
    parser.add_argument(
        "--max-bytes",
        type=positive,
        default=20_000_000,
        metavar="N",
        help="of a request; default: 20 MB",
    )
    parser.add_argument(
        "--max-queue",
        type=positive,
        default=64,
        metavar="N",
        help="requests that may wait; default: 64",
    )
    return parser.parse_args()


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot listen on {host}:{port}: {error}") from None


def _run() -> int:
    arguments = _parse_arguments()
    if not arguments.address:
        _check_port(arguments.host, arguments.port)
    blueprint, batch = join_cluster(arguments), arguments.batch or USUAL_BATCH
    from ray import serve

    from ingot.cluster.replica import Health, Replica

    quiet = {"enable_access_log": False, "log_level": "WARNING"}
    serve.start(http_options={"host": arguments.host, "port": arguments.port}, logging_config=quiet)
    replicas = serve.deployment(
        Replica,
        num_replicas=blueprint.workers,
        ray_actor_options=blueprint.resources,
        max_ongoing_requests=2 * batch,  # one batch runs while the next is decoded
        max_queued_requests=arguments.max_queue,
    )
    health = serve.deployment(Health, ray_actor_options={"num_cpus": 0})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        for name in (APPLICATION, HEALTH):  # the cluster may have other applications
            stack.callback(serve.delete, name)
        limits = arguments.max_bytes, arguments.max_pixels
        serve.run(
            replicas.bind(blueprint, batch, arguments.batch_wait, *limits),
            name=APPLICATION,
            route_prefix="/",
            logging_config=quiet,
        )
        serve.run(
            health.bind(APPLICATION), name=HEALTH, route_prefix="/health", logging_config=quiet
        )
        print(
            f"listening on http://{arguments.host}:{arguments.port}/{arguments.task}",
            file=sys.stderr,
            flush=True,
        )
        while True:
            signal.pause()
    return 0


def main() -> NoReturn:
    run_command("ingot-serve", "ray", _run)
