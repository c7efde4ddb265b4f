"""A Chat Completions server on loopback, which returns scripted responses to the real client."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def make_completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


@contextmanager
def run_model_server(*responses):
    """Yield the base URL and the request log. A response is text, a body, a status, or None to hang."""
    requests, pending, closing = [], list(responses), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            response = pending.pop(0)
            if response is None:
                closing.wait()
                return
            status = response if isinstance(response, int) else 200
            if isinstance(response, int):
                response = {"error": {"message": f"Refused {self.headers['Authorization']}"}}
            body = json.dumps(make_completion(response) if isinstance(response, str) else response).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            closing.set()
            server.shutdown()
