"""Under one run, the samplers of all processes with blocks share the driver. Their pacing is tested in Rust."""

import pytest

from simdriver import CONTEXT_BYTES, GiB
from support import python

BLOCK = """
    import vramark
    with vramark.measure("step") as block: alloc(GiB); wait_sampled()
    print(block.peak_bytes, "vramark-samplers" in open("/proc/self/maps").read())
"""


def test_a_block_maps_the_shared_file_and_keeps_no_descriptor(machine):
    here = machine()
    descriptors = "    print('vramark-samplers' in subprocess.getoutput(f'ls -l /proc/{os.getpid()}/fd'))"
    result = here.run(BLOCK + descriptors, env={"TMPDIR": str(here.folder)})
    assert result.out.split() == [str(GiB + CONTEXT_BYTES), "True", "False"]
    assert not list(here.folder.glob("vramark-samplers*"))


def test_a_late_rank_takes_its_first_lists_from_the_run(machine):
    here = machine(gpus=8)
    program = """
        import vramark
        from simdriver.state import State
        for gpu in range(8): alloc(GiB, gpu)
        wait_sampled()
        lists = lambda: State(os.environ["SIMDRIVER"]).calls().lists
        before = lists()
        with vramark.measure() as block: pass
        print(lists() - before, block.peak_bytes)
    """
    lists, peak = map(int, here.run(program).out.split())
    assert lists < 8 and peak == GiB + CONTEXT_BYTES


@pytest.mark.parametrize(
    "spoil", ["os.remove(path)", "os.write(os.open(path, os.O_WRONLY), b'vrampee9')", "path = '/dev/null'"]
)
def test_a_block_samples_alone_if_the_file_is_gone_or_of_another_version(machine, spoil):
    launcher = f"""
        path = os.environ["VRAMARK_SAMPLERS"]
        {spoil}
        subprocess.run({python(BLOCK)}, env=dict(os.environ, VRAMARK_SAMPLERS=path))
    """
    assert machine().run(launcher).out.split() == [str(GiB + CONTEXT_BYTES), "False"]
