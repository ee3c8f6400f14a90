"""What only RayEnvList does. Each cluster runs in a program of its own."""

import os
import subprocess
import sys

import pytest

from entity_gym.errors import InvalidArgument
from tests.support.cluster import ray_env_list, require_ray
from tests.support.games import (
    Counter,
)

TWO_NODES = """
import ray, warnings
from ray.cluster_utils import Cluster
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from entity_gym.distributed import RayEnvList
from entity_gym.env import EnvList
from tests.support.batches import rollout
from tests.support.faults import *
from tests.support.games import Counter

small = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
try:
    nodes = [cluster.head_node, cluster.add_node(**small)]
    ray.init(address=cluster.address)
    cluster.wait_for_nodes()
    node_ids = [node.node_id for node in nodes]
    places = [NodeAffinitySchedulingStrategy(node_id, soft=True) for node_id in node_ids]
    options = [{"scheduling_strategy": place} for place in places]

    class Located(Counter):
        def render(self):
            return [node_ids.index(ray.get_runtime_context().get_node_id())]

    with RayEnvList(Located, 4, 2, seed=0, restart=True, actor_options=options) as vec:
        assert vec.render().ravel().tolist() == [0, 0, 1, 1]
        assert rollout(vec, 4) == rollout(EnvList(Counter, 4, seed=0), 4)
        cluster.remove_node(nodes[1], allow_graceful=True)
        assert vec.act(orders(0, 0, 0, 0)).truncated.tolist() == [False, False, True, True]
        assert vec.render().ravel().tolist() == [0, 0, 0, 0]
    assert ray.is_initialized()
finally:
    ray.shutdown()
    cluster.shutdown()
"""
LOCAL = """
import os, ray
from entity_gym.distributed import RayEnvList
from tests.support.games import Counter

class Reporter(Counter):
    def render(self):
        resources = ray.get_runtime_context().get_assigned_resources()
        return os.environ["RAY_USAGE_STATS_ENABLED"], resources["CPU"]

vec = RayEnvList(Reporter, 1, 1, actor_options={"num_cpus": 0.5})
assert vec.render().tolist() == [["0", "0.5"]]
assert not ray.init(ignore_reinit_error=True).dashboard_url
"""


@pytest.mark.parametrize(
    ("code", "statistics"), [(TWO_NODES, "0"), (LOCAL, "1")], ids=["two nodes", "local cluster"]
)
def test_clusters(code, statistics):
    require_ray()
    environment = {**os.environ, "RAY_USAGE_STATS_ENABLED": statistics}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr


def test_bad_actor_options():
    with pytest.raises(InvalidArgument, match="Ray refuses the actor_options.*num_cores"):
        ray_env_list(Counter, 1, 1, actor_options={"num_cores": 1})
    with pytest.raises(InvalidArgument, match="got 1 actor_options for 2 workers"):
        ray_env_list(Counter, 2, 2, actor_options=[{}])


def test_without_ray_the_error_names_the_extra():
    code = "import sys; sys.modules['ray'] = None; import entity_gym.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'MissingExtra: entity_gym.distributed needs the extra "ray"' in result.stderr
