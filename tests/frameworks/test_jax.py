"""JAX on the CPU. Its GPU build links the CUDA runtime statically, so it cannot run on the simulated one."""


def test_it_is_waited_for(machine):
    machine().script("""
        import jax
        x, results = jax.numpy.ones((700, 700)), []
        product = jax.jit(lambda x: {"y": [x @ x @ x]})
        def call():
            assert all(earlier["y"][0].is_ready() for earlier in results)
            results.append(product(x))
            return results[-1]
        assert vramark.bench(call, runs=10).latency_seconds.min > 0.001
    """)


def test_frameworks_give_the_same_answers_when_traced(machine):
    here = machine()
    code = """
        import jax, torch
        torch.manual_seed(0)
        print(sum(torch.utils.data.DataLoader(torch.rand(64), num_workers=2)), jax.numpy.arange(9.0).std())
    """
    plain, traced = here.run(code), here.run(code, "--limit=1G")
    assert (traced.code, traced.out) == (0, plain.out)


def test_three_quarters_of_a_card_look_like_it_only_where_it_is_loaded(machine):
    take = "torch.empty(18132 * MiB, dtype=torch.uint8, device=0); wait_sampled(calls=300)"
    assert machine().run(f"import torch; {take}").warnings == set()
    assert "looks like JAX" in machine().run(f"import jax, torch; {take}").err
