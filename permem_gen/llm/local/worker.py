"""The worker process: prepares the model, then answers calls until the backend goes away."""

import os
import sys
import threading
import time
from queue import SimpleQueue
from typing import IO, Any

from permem_gen.core.errors import PermemError
from permem_gen.llm.local import wire


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # OpenVINO logs there
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=[inbox], daemon=True).start()
    try:
        _serve(inbox, answers)
    except BrokenPipeError:
        pass
    except PermemError as error:
        wire.send(answers, error)
    except Exception as error:
        wire.send(answers, PermemError(f"The embedded model failed: {wire.cause(error)}"))
    os._exit(1)  # an orderly exit would wait for the thread that reads stdin


def _listen(inbox: SimpleQueue[Any]) -> None:
    try:
        for message in wire.receive(sys.stdin.buffer):
            inbox.put(message)
    finally:
        os._exit(0)


def _serve(inbox: SimpleQueue[Any], answers: IO[bytes]) -> None:
    # Imported here, so that a broken install is reported like any other failure.
    from permem_gen.llm.local.engine import InferenceEngine
    from permem_gen.llm.local.weights import prepare

    engine = InferenceEngine(prepare(inbox.get()), lambda answer: wire.send(answers, answer))
    while True:
        while engine.idle or not inbox.empty():
            message = inbox.get()
            if isinstance(message, wire.Call):
                engine.submit(message)
            else:
                engine.cancel(message.call_id)
        engine.step()
        time.sleep(0.001)  # a step holds the interpreter lock, so this is the listener's only turn


if __name__ == "__main__":
    main()
