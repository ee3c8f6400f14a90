"""What the rest of Entity Gym may use of `native`, beside its public names."""

from entity_gym.native._arguments import game_index, games_and_first_id, header_seed, seed_or_random
from entity_gym.native._builds import INCLUDE, Build, portable_builds
from entity_gym.native._cache import cache_folder, cached, digest_of
from entity_gym.native._compiler import (
    DIALECT,
    build_of,
    sources_and_text_options,
)
from entity_gym.native._description import Description
from entity_gym.native._library import BAD_ACTIONS, ERRORS, Handle
from entity_gym.native._saved_state import seal, unseal_each
from entity_gym.native._toolchain import POSIX_FLAGS, find_compiler, run_compiler, zig_folder
