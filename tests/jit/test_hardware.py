"""Which device computes, and that the answer does not depend on it."""

import jax
import numpy as np
import pytest

import causal_ppl as cp
from causal_ppl.inference.driver import Driver
from causal_ppl.jit.hardware import on_chosen_device
from causal_ppl.studies import activators

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")


def seen_by_a_chain():
    seen = []

    def job():
        seen.extend([jax.config.jax_default_device, jax.numpy.zeros(1)])
        yield 1

    with Driver("test") as driver:
        driver.run([on_chosen_device(job())], 1)
    return seen


def test_chains_run_on_the_cpu_in_float64():
    named, array = seen_by_a_chain()
    assert (named, array.device.platform, array.dtype) == ("cpu", "cpu", np.float64)
    assert jax.config.jax_default_device is None


def test_chains_follow_the_device_that_the_caller_names():
    with jax.default_device(device := jax.devices()[-1]):
        named, array = seen_by_a_chain()
    assert named == array.device == device


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs an accelerator")
@pytest.mark.parametrize("kind", ["relation", "linear", "categorical"])
@pytest.mark.parametrize("method, iterations", [("q1", 300), ("q2", 300)])
def test_an_accelerator_draws_what_the_cpu_draws(kind, method, iterations):
    """The CPU's draws are tested against enumeration, at lengths that would take an accelerator hours."""
    evidence = (
        activators.task(1).relation if kind == "relation" else cp.simulate("layered", nodes=5, data=kind, rows=30)[0]
    )
    expected = cp.fit(evidence, method, chains=1, iterations=iterations).draws
    with jax.default_device(jax.devices()[0]):
        found = cp.fit(evidence, method, chains=1, iterations=iterations).draws
    np.testing.assert_array_equal(found.classes, expected.classes)
    np.testing.assert_array_equal(found.graphs, expected.graphs)
    for name, values in expected.scalars.items():
        np.testing.assert_allclose(found.scalars[name], values, rtol=1e-8)
