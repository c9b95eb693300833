#!/usr/bin/python3
"""hold_ports.py FILE PORT...: keeps the TCP ports busy until FILE exists."""

import os
import socket
import sys
import time

ports = map(int, sys.argv[2:])
listeners = [socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True) for port in ports]
print("holding", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.02)
