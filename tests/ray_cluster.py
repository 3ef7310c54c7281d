"""Runs a command line against a private two-node Ray cluster, and kills one of its workers when told to."""

import os
import sys
import threading
import time
from pathlib import Path

from permem_gen.cli.main import main
from permem_gen.jobs.ray_engine import driver
from permem_gen.jobs.ray_engine.cluster import private_environment


def kill_a_worker_when_told(actors):
    while not Path("kill").exists():
        time.sleep(0.01)
    places = ray.get([actor.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id()) for actor in actors])
    os.kill(ray.get(actors[0].__ray_call__.remote(lambda _: os.getpid())), 9)
    Path("killed").write_text(str(len(set(places))))


with private_environment():
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100_000_000}
    cluster = Cluster(
        initialize_head=True, head_node_args=node | {"include_dashboard": False, "resources": {"seat1": 1}}
    )
    try:
        cluster.add_node(**node, resources={"seat2": 1})
        ray.init(cluster.address, logging_level="ERROR")
        # A node takes work only once the scheduler has heard from it.
        on_each = [ray.remote(resources={f"seat{n}": 1})(lambda: None).remote() for n in (1, 2)]
        ray.get(on_each, timeout=120)
        while ray.cluster_resources().get("CPU", 0) < 2:
            time.sleep(0.05)
        os.environ["RAY_ADDRESS"] = cluster.address
        actors, link = [], driver._Link
        driver._Link = lambda actor, ledger: actors.append(actor) or link(actor, ledger)
        threading.Thread(target=kill_a_worker_when_told, args=[actors], daemon=True).start()
        main(sys.argv[1:])
    finally:
        ray.shutdown()
        cluster.shutdown()
