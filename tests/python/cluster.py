"""Runs inferry.ray on two nodes, and prints what happened as JSON. test_ray.py starts it where there is only loopback."""

import json
import os
import signal
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

import inferry
import inferry.ray


def parts(folder):
    return {part.name: part.stat().st_mtime_ns for part in Path(folder).glob("part-*")}


def workers():
    """The node of each actor's process."""
    alive = [actor for actor in ray._private.state.actors().values() if actor["State"] == "ALIVE"]
    return {
        actor["Pid"]: actor["Address"]["NodeID"] for actor in alive if "Worker" in actor["ActorClassName"]
    }


def is_writing(pid):
    try:
        return any(link.resolve().suffix == ".partial" for link in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False


def kill_a_worker_in_mid_task(report):
    while len(set(workers().values())) < 2 or not parts("rows"):
        time.sleep(0.02)
    report["nodes"] = len(set(workers().values()))
    while not (busy := [pid for pid in workers() if is_writing(pid)]):
        time.sleep(0.005)
    os.kill(busy[0], signal.SIGKILL)
    report["parts_at_kill"] = len(parts("rows"))


def refusal(*arguments, **options):
    try:
        inferry.ray.run(*arguments, **options)
    except inferry.Error as error:
        return str(error)
    return None


def main(model):
    report = {}
    threading.Thread(target=kill_a_worker_in_mid_task, args=(report,), daemon=True).start()
    report["first"] = asdict(inferry.ray.run(model, "archive", "rows", pictures_per_task=4))
    before = parts("rows")
    report["parts"] = len(before)

    Path("late.jpg").rename("archive/late.jpg")
    report["second"] = asdict(inferry.ray.run(model, ["archive", "archive/*.jpg"], "rows"))
    report["untouched"] = before.items() <= parts("rows").items()

    derived = inferry.Model(model).with_recipe(max_detections=1)
    report["jsonl"] = asdict(inferry.ray.run(derived, "some.txt", "lines", format="jsonl", fps=5))
    Path("missing.jpg").write_bytes(Path("archive/late.jpg").read_bytes())
    report["retried"] = asdict(
        inferry.ray.run(derived, "some.txt", "lines", format="jsonl", fps=5, retry_errors=True)
    )

    report["other_options"] = refusal(model, "archive", "rows", conf=0.9)
    report["no_model"] = refusal("some.txt", "archive", "nothing")
    return report


if __name__ == "__main__":
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        cluster.wait_for_nodes()
        ray.init(address=cluster.address)
        Path("report.json").write_text(json.dumps(main(sys.argv[1])))
    finally:
        ray.shutdown()
        cluster.shutdown()
