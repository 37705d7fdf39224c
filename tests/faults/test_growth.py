from tests.server import eventually


def test_the_data_folder_returns_to_its_size(new_server):
    server = new_server(MEMORY_DATABASE_URL="").start()

    def size():
        return sum(path.stat().st_size for path in server.data_dir.rglob("*") if path.is_file())

    emptied = []
    for cycle in range(5):
        server.store(*(f"Crate {cycle}-{n} was weighed" for n in range(2000)), wait=False)
        eventually(lambda: server.found("crate"))
        full = size()
        server.call("POST", "/purge", json={"everything": True, "namespace": "default"})
        emptied.append(size())
    assert max(emptied) < full / 2
    assert emptied[-1] < emptied[0] + 200_000
