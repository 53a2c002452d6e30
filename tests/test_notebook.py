"""`%%vramark` and rich display, in a real kernel."""

import pytest
from jupyter_client import KernelManager


class Cell:
    def __init__(self, client, code, **options):
        self.messages = []
        self.reply = client.execute_interactive(code, output_hook=self.messages.append, timeout=60, **options)[
            "content"
        ]
        self.error = self.reply.get("ename")
        self.shown = [each["data"] for each in self.of("display_data")]
        self.value = next((each["data"] for each in self.of("execute_result")), {})
        self.text = self.value.get("text/plain")
        self.printed = "".join(each["text"] for each in self.of("stream"))

    def of(self, kind):
        return [each["content"] for each in self.messages if each["msg_type"] == kind]


@pytest.fixture
def run(machine, tmp_path):
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"))
    manager.start_kernel(env={**machine().driver.env, "IPYTHONDIR": str(tmp_path)}, cwd=tmp_path)
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(60)
        assert not Cell(
            client, "%load_ext vramark\nimport asyncio, pickle, vramark\nfrom simdriver.client import *"
        ).error
        yield lambda code, **options: Cell(client, code, stop_on_error=False, **options)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_cell_behaves_as_without_the_magic(run):
    cell = run("%%vramark my load --to m\nx = 6\nwith vramark.measure('inner'): alloc(GiB); wait_sampled()\nx * 7")
    assert cell.text == "42" and "1.29 GiB" in cell.shown[0]["text/html"] and "inner" in cell.shown[0]["text/plain"]
    assert run("x, _, m.name, m.peak_bytes // MiB, m.phases[0].name").text == "(6, 42, 'my load', 1324, 'inner')"
    assert run("%%vramark\nx;").text is None and run("%%vramark\n  x").text == "6"
    assert run("%%vramark --to m\nawait asyncio.sleep(0.05, 5)").text == "5" and run("m.seconds >= 0.05").text == "True"

    cell = run("%%vramark --to m --budget 1MiB\ny = 1\n1 / 0")
    [error] = cell.of("error")
    assert cell.error == "ZeroDivisionError" and "_notebook" not in str(error) and "line 3" in str(error)
    assert run("y, m.exception").text == "(1, 'ZeroDivisionError')"
    assert run("%%vramark\n1 +").error == "SyntaxError"
    assert run("1").shown == []


def test_it_works_with_other_magics_and_from_code(run):
    for code in [
        "%%vramark --to m\n%%time\nalloc(GiB)",
        "%%capture\n%%vramark --to m\nalloc(GiB)",
        "%%vramark --to m\nget_ipython().run_cell('1')\nalloc(GiB)",
        "get_ipython().run_cell_magic('vramark', '--to m', 'alloc(GiB)')",
        "%reload_ext vramark\n%vramark --to m\nalloc(GiB)",
    ]:
        assert not run(code + "; wait_sampled()" * code.endswith("B)")).error
        assert run("globals().pop('m').growth_bytes // GiB").text == "1", code
    run("%%vramark --to m\n1", silent=True)
    assert run("m.complete").text == "True"


def test_budgets_and_wrong_arguments(run):
    assert "BudgetWarning" in run("%%vramark --budget 1GiB\npass").printed
    cell = run("%%vramark --budget 1GiB --to m\nalloc(GiB); wait_sampled()")
    assert cell.error == "BudgetExceeded" and "over its budget" in cell.reply["evalue"] and cell.shown
    assert "_notebook" not in str(cell.of("error")) and run("m.budget.verdict").text == "'fail'"
    assert not run("size = '2GiB'").error and not run("%%vramark --budget $size\npass").error
    for wrong in ["--budget lots", "--budget", "--to 1x", "--nope", "'open"]:
        cell = run(f"%%vramark {wrong}\nprint('it ran')")
        assert cell.error == "UsageError" and "usage: %%vramark" in cell.printed and "it ran" not in cell.printed


def test_results_show_as_html_and_their_copies_as_text(run):
    run("with vramark.measure('<b>infer') as m: pass")
    run("both = vramark.bench({'<b>infer': lambda: 1, 'other': lambda: 2}, runs=3); one = both['<b>infer']")
    for name in ["m", "one", "both"]:
        html = run(name).value["text/html"]
        assert "infer" in html and "<b>infer" not in html
    for code in ["vramark.measure()", *(f"pickle.loads(pickle.dumps({name}))" for name in ["m", "one", "both"])]:
        cell = run(code)
        assert cell.value.keys() == {"text/plain"} and not cell.of("error") and not cell.printed


def test_code_on_the_magics_line_gets_a_warning_and_no_report_of_nothing(run):
    for code in ["%vramark print('it', 'ran')", "%vramark x @ y\n# that is all\n", "%%vramark f(x)\n\n"] * 2:
        cell = run(code)
        assert "UserWarning" in cell.printed and "below %%vramark" in cell.printed, code
        assert not cell.shown and not cell.error and "it ran" not in cell.printed
    for code in ["y = model(x)", "models[0]", "y=x", "x @ x", "python train.py"]:
        cell = run(f"%vramark {code}\nz = 1")
        assert f"{code!r} was not run" in cell.printed and cell.shown
    assert "%%vramark" in run("%vramark f(x, -1, --y)").printed
    for code in ["%vramark load-model batch=8 --to=m\nvramark", "%%vramark forward(x)\nz = 1"]:
        cell = run(code)
        assert cell.shown and not cell.printed, code


def test_the_gpus_show_as_a_table_and_a_monitor_as_charts(run):
    run("alloc(GiB); found = vramark.gpus()")
    for code in "found", "found[0]":
        html = run(code).value["text/html"]
        assert "<table" in html and "Simulated GPU" in html and "ipykernel" in html and "1.29 GiB" in html
    assert run("isinstance(found, list), pickle.loads(pickle.dumps(found)) == found[:]").text == "(True, True)"
    assert run("found.append(1); found").value.keys() == {"text/plain"}

    assert run("monitor = vramark.Monitor('name,memory.used,power.draw', interval='10ms'); monitor").value.keys() == {
        "text/plain"
    }
    run("monitor.start(); address = alloc(GiB); wait_sampled(False); free(address); seen = len(monitor.rows)")
    run("while len(monitor.rows) < seen + 2: await asyncio.sleep(0.01)")
    for code in "monitor", "monitor.stop(); monitor":
        html = run(code).value["text/html"]
        assert html.count("<svg") == 1 and "peak <b>2.32 GiB</b>" in html and "291 W" in html
