#!/usr/bin/python3
"""Sums the ranks with PyTorch's Gloo, from nothing but the environment."""

import json
import os

import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
total = torch.tensor([distributed.get_rank()])
distributed.all_reduce(total)
os.write(1, json.dumps({"rank": distributed.get_rank(), "sum": total.item()}).encode() + b"\n")
distributed.barrier()
