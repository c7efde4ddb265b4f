"""Serves one lab account over HTTP, so that the answer key stays outside the agent's container.

`GET /balance`, or `POST /order` with a JSON object of `kind` and `protein`. A rejection has status 400.
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from worlds.errors import WorldError
from worlds.lab.account import Lab

MAX_REQUEST_BYTES = 1_000


class OrderRequest(BaseModel):
    kind: str = Field(max_length=40)
    protein: str = Field(max_length=40)


def create_lab_server(lab: Lab, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_json(HTTPStatus.OK, {"balance": lab.get_balance()})

        def do_POST(self) -> None:
            try:
                length = min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_REQUEST_BYTES)
                order = OrderRequest.model_validate_json(self.rfile.read(length))
                self.send_json(HTTPStatus.OK, lab.submit_order(order.kind, order.protein))
            except WorldError as error:
                self.send_json(HTTPStatus.BAD_REQUEST, {"error": str(error)})
            except ValueError:
                self.send_json(HTTPStatus.BAD_REQUEST, {"error": "An order needs a kind and a protein."})

        def send_json(self, status: HTTPStatus, body: dict[str, Any]) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    lab.get_balance()  # creates the account, which the verifier requires
    return ThreadingHTTPServer((host, port), Handler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sealed", type=Path, required=True)
    parser.add_argument("--account", type=Path, required=True)
    parser.add_argument("--budget", type=int, required=True)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    flags = parser.parse_args()
    with create_lab_server(Lab(flags.sealed, flags.account, flags.budget), flags.host, flags.port) as server:
        print(f"http://{flags.host}:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
