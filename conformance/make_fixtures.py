"""Have Dopamine and TensorFlow write the small files that tests/sources reads.

.venv-conformance/bin/python -m conformance.make_fixtures
"""

from pathlib import Path

import numpy as np

from condt.data.store import COLUMNS
from conformance.peers import save_buffer, whole_games, write_shard

FOLDER = Path(__file__).parents[1] / "tests" / "sources" / "fixtures"


def main():
    games = whole_games("breakout", 4)
    # 40 rows short of all four games and their padding, so the ring overwrites the first's start.
    save_buffer(FOLDER / "dopamine", games, sum(len(game.rewards) + 3 for game in games) - 40)
    (FOLDER / "dopamine" / "episode_end_indices_ckpt.0.gz").unlink()  # a pickle, never read
    write_shard(FOLDER / "run_1-00000-of-00050", games)
    played = {
        f"{name}_{index}": getattr(game, name)
        for index, game in enumerate(games)
        for name in COLUMNS
    }
    np.savez_compressed(FOLDER / "played.npz", **played)


if __name__ == "__main__":
    main()
