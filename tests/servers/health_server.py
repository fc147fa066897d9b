"""The official gRPC health service. Usage: health_server.py PORT [KEY_FILE CERT_FILE]

Each line of input, `SERVICE=STATUS`, sets a status. The empty name is the whole server.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc  # type: ignore[import-untyped, import-not-found, unused-ignore]
from grpc_health.v1 import (  # type: ignore[import-untyped, import-not-found, unused-ignore]
    health,
    health_pb2,
    health_pb2_grpc,
)


def main(port: str, *key_and_certificate: str) -> None:
    server = grpc.server(ThreadPoolExecutor(max_workers=2))
    servicer = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    address = f"127.0.0.1:{port}"
    if key_and_certificate:
        pair = tuple(Path(path).read_bytes() for path in key_and_certificate)
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)
    server.start()
    for line in sys.stdin:
        service, status = line.strip().split("=")
        servicer.set(service, health_pb2.HealthCheckResponse.ServingStatus.Value(status))


if __name__ == "__main__":
    main(*sys.argv[1:])
