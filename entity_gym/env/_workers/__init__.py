"""A vectorizer over workers, which are processes or Ray actors."""

from entity_gym.env._workers.host import Shard, ShardHost
from entity_gym.env._workers.sharded import ShardedVectorizer, ShardFactory
