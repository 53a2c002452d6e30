"""Python's `gpus`, `pick_device`, `query` and `Monitor`."""

import pytest

from simdriver import GiB, Gpu


def test_records_and_rows_are_typed(machine):
    here = machine(gpus=[Gpu(), Gpu(values={"fan": None})])
    worker = here.driver.spawn()
    worker.alloc(GiB)
    here.script(f"""
        import datetime
        first, second = vramark.gpus()
        assert (first.used_bytes, first.processes[0].pid, second.processes) == (1356 * MiB, {worker.pid}, [])
        assert first.to_dict().keys() == vramark.Gpu.__annotations__.keys() - {{"_parts"}}
        rows = vramark.query("index", "memory.used")
        assert rows == [{{"index": 0, "memory.used": 1356}}, {{"index": 1, "memory.used": 32}}]
        row = vramark.query()[0]
        assert len(row) == 9 and isinstance(row["timestamp"], datetime.datetime) and row["utilization.gpu"] == 84
        fields = ["fan.speed", "power.draw,persistence_mode"]
        assert list(vramark.query(fields)[1].values()) == [None, 291.0, True]
        assert list(vramark.query(fields, text=True)[1].values()) == ["[N/A]", "291.00 W", "Enabled"]
        with pytest.raises(vramark.Error, match="memory.used"): vramark.query("memory.use")
    """)


def test_without_a_driver_there_is_the_cpu(machine):
    machine(init_error=9).script("""
        assert vramark.gpus() == vramark.gpus(visible=True) == vramark.query() == vramark.Monitor().start().stop() == []
        assert vramark.pick_device(free="8GiB") == "cpu"
    """)
    machine(init_error=18).script('with pytest.warns(RuntimeWarning, match="Reboot"): assert vramark.gpus() == []')


def test_cuda_visible_devices(machine):
    here = machine(gpus=4)
    third = here.driver.uuid(2)[:8]
    cases = {"": [], "-1": [], "2,0": [2, 0], "0,1,-1,3": [0, 1], "0,1,9,3": [0, 1], "0, 1, 2, 1": [], "GPU-": []}
    cases |= {"1gpu2,2ampere": [1, 2], third: [2], f"{third}, 1": [2], f"{third},{here.driver.uuid(0)}": [2, 0]}
    here.script(f"""
        assert [gpu.index for gpu in vramark.gpus(visible=True)] == [0, 1, 2, 3]
        for setting, expected in {cases}.items():
            os.environ["CUDA_VISIBLE_DEVICES"] = setting
            assert [gpu.index for gpu in vramark.gpus(visible=True)] == expected, setting
    """)


def test_mixed_cards_follow_cudas_order_without_starting_it_here(machine):
    here = machine(
        gpus=[Gpu(name="slow", total=48 * GiB), Gpu(name="fast", speed=9), Gpu(name="split", mig=[GiB, 5 * GiB])]
    )
    here.script(f"""
        names = lambda: [gpu.name.split()[0] for gpu in vramark.gpus(visible=True)]
        assert names() == ["fast", "slow", "split"] and vramark.pick_device() == "cuda:1"
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        assert names() == ["fast"]
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        assert names() == ["slow"]
        os.environ["CUDA_VISIBLE_DEVICES"] = {here.driver.uuid(4)!r}
        assert [gpu.total_bytes for gpu in vramark.gpus(visible=True)] == [5 * GiB]
        assert "libcuda" not in open("/proc/self/maps").read()
    """)


def test_pick_device_takes_the_emptiest_usable_gpu(machine):
    here = machine(gpus=[Gpu(), Gpu(values={"compute_mode": 2}), Gpu()])
    worker = here.driver.spawn()
    worker.alloc(20 * GiB), worker.alloc(10 * GiB, 2)
    here.script("""
        import types
        assert vramark.pick_device(free="8GiB") == "cuda:2"
        with pytest.raises(vramark.NotEnoughMemory, match="13.3 GiB"): vramark.pick_device(free="16GiB")
        sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(cuda=None))
        assert vramark.pick_device() == "cpu"
    """)


def test_a_monitor_sees_peaks_between_ticks_and_stops_at_once(machine):
    machine(gpus=2).script("""
        context()
        with vramark.Monitor("index", "memory.used", interval=0.3) as monitor:
            address = alloc(GiB); wait_sampled(False); free(address)
            seen = len(monitor.rows)
            while len(monitor.rows) < seen + 4: time.sleep(0.01)
        rows = monitor.rows
        assert rows[0] == {"index": 0, "memory.used": 332, "memory.peak": 332} == rows[-2]
        assert max(row["memory.peak"] for row in rows) == 1356 and rows[-1]["memory.peak"] == 32
        assert len(vramark.Monitor(interval="1h").start().stop()) == 2
    """)


def test_a_peak_after_the_last_tick_gets_a_row(machine):
    machine().script("""
        context()
        with vramark.Monitor("memory.used", interval="1h") as monitor:
            address = alloc(GiB); wait_sampled(False); free(address)
        assert [row["memory.peak"] for row in monitor.stop()] == [332, 1356]
    """)


def test_a_change_on_a_monitors_last_line_gets_a_row(machine):
    machine().script("""
        context()
        for _ in range(10):
            with vramark.Monitor("memory.used", interval="1h") as taking:
                address = alloc(GiB)
            with vramark.Monitor("memory.used", interval="1h") as freeing:
                free(address)
            assert [row["memory.used"] for row in taking.rows + freeing.rows] == [332, 1356, 1356, 332]
    """)


def test_a_monitor_keeps_to_its_grid_and_its_bound(machine):
    machine(call_cost=0.002).script("""
        monitor = vramark.Monitor(fields=["timestamp", "name", "uuid"], interval=0.1, max_rows=10).start()
        first = monitor.rows[0]["timestamp"]
        while monitor.dropped < 10: time.sleep(0.01)
        rows = monitor.stop()
        offsets = sorted(abs(((row["timestamp"] - first).total_seconds() + 0.05) % 0.1 - 0.05) for row in rows)
        assert len(rows) == 10 and offsets[2] < 0.02, offsets
    """)


@pytest.mark.parametrize("fault", ["lost", "hang"])
def test_a_bad_gpu_keeps_its_row(machine, fault):
    here = machine(gpus=2)
    here.driver.fault(fault)
    here.script("""
        assert [row["memory.used"] for row in vramark.query()] == [None, 32]
        assert [row["index"] for row in vramark.Monitor().start().stop()] == [0, 1]
        assert [bool(gpu.error) for gpu in vramark.gpus()] == [True, False] and vramark.pick_device() == "cuda:0"
    """)
