import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import monitor
from tests.processes import free_port
from tests.serving.asking import TOKEN, local_server, request


def test_the_client_is_safe_in_threads():
    with local_server() as server, ThreadPoolExecutor(4) as pool:
        client = monitor.Client(server.url, timeout=30, token=TOKEN)
        replies = list(pool.map(client.rerank, (request("threads", n) for n in range(40))))
        stranger = monitor.Client(server.url, timeout=30).rerank(request("t"))
    assert [reply.event["id"] for reply in replies] == [f"threads-{n}" for n in range(40)]
    assert {reply.reason for reply in replies} <= {"reranked", "unchanged"}
    assert stranger.reason.startswith("refused")


def test_the_client_falls_back_when_nobody_listens():
    reply = monitor.Client(f"http://127.0.0.1:{free_port()}", timeout=30).rerank(request("c"))
    assert (reply.event, reply.reranked, reply.reason) == (request("c"), False, "unreachable")


def test_the_client_gives_up_on_an_answer_that_trickles_for_ever():
    def trickle(listener):
        with listener.accept()[0] as connection, pytest.raises(ConnectionError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n")
            for _ in range(3000):
                connection.sendall(b" ")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=trickle, args=(listener,))
        thread.start()
        client = monitor.Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.2)
        reply = client.rerank(request("c"))
        thread.join()
    assert (reply.event, reply.reason) == (request("c"), "timeout")
