"""Labels shards on a local Ray cluster of two workers in both ways, and kills a worker in each.

Its arguments are a model, and a folder that holds `shards`. test_ray.py starts it.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import ray

from polar_trainer import BatchLabeller

model, folder = sys.argv[1], Path(sys.argv[2])
cluster = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)

script = [sys.executable, Path(__file__).parents[2] / "scripts/label_shards.py", folder / "shards"]
script += ["--out", folder / "labelled", "--model", model, "--precision", "fp32"]
run = subprocess.Popen([*script, "--address", cluster.address_info["gcs_address"]])
while not (partial := next(folder.glob("labelled/.*.parquet.*.partial"), None)):
    assert run.poll() is None
    time.sleep(0.01)
# The name of an unfinished file is `.NAME.THREAD.PID.partial`.
name, _, writer, _ = partial.name[1:].rsplit(".", 3)
os.kill(int(writer), signal.SIGKILL)
assert not (folder / "labelled" / name).exists()
assert run.wait() == 0


class DiesOnce(BatchLabeller):
    def __call__(self, batch):
        labelled = super().__call__(batch)
        with suppress(FileExistsError):
            (folder / "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return labelled


posts = ray.data.read_parquet(str(folder / "shards"))
labelled = posts.map_batches(DiesOnce(model, precision="fp32"), batch_size=512, num_cpus=1)
labelled.write_parquet(str(folder / "mapped"))
ray.shutdown()
