"""Trains with DDP over Gloo. Soon the last rank is stuck in its "loader" or its "step", or it is "slow"."""

import sys
import time

from torch import distributed, nn, ones
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        if is_odd and index == 2 and sys.argv[1] == "loader":
            time.sleep(10**6)
        return ones(4)


def train():
    model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1))
    for number, batch in enumerate(DataLoader(Samples(), num_workers=2, multiprocessing_context="fork")):
        if is_odd and number >= 2 and sys.argv[1] != "loader":
            time.sleep(10**6 if sys.argv[1] == "step" else 30)
        model(batch).sum().backward()
        if number == 1:
            print("ready", flush=True)


distributed.init_process_group("gloo")
is_odd = distributed.get_rank() == distributed.get_world_size() - 1
train()
